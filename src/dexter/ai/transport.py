"""HTTP, through libcurl. Only the kit's web tools also know which client we use."""

import asyncio
import io
import re
from collections import deque
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager, suppress

from dexter import __version__
from dexter.ai.libcurl import AsyncCurl, Curl, CurlECode, CurlError, CurlOpt
from dexter.ai.model import is_loopback
from dexter.system.errors import InputError
from dexter.system.text import bare_urls

CONNECT_TIMEOUT_MS = 30_000
_UPLOAD_BUFFER_BYTES = 512 * 1024
# The failures that no wait cures, and what does.
_REMEDIES: dict[int, str] = {
    CurlECode.UNSUPPORTED_PROTOCOL: "check `baseUrl` and the proxy",
    CurlECode.URL_MALFORMAT: "check `baseUrl` and the proxy",
    CurlECode.PEER_FAILED_VERIFICATION: "name the certificate's authority in SSL_CERT_FILE",
    CurlECode.SSL_CACERT_BADFILE: "check SSL_CERT_FILE",
}
_DROP_KEPT_CONNECTIONS = ("llama.cpp",)
"""These servers offer to keep a connection and close it after a stream, under the next request."""
_NEVER_SENT = (
    *_REMEDIES,
    CurlECode.COULDNT_RESOLVE_PROXY,
    CurlECode.COULDNT_RESOLVE_HOST,
    CurlECode.COULDNT_CONNECT,
    CurlECode.OPERATION_TIMEDOUT,  # libcurl times only the connecting
    CurlECode.SSL_CONNECT_ERROR,
)
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: [^\r\n\0]*", re.ASCII)


class TransportError(Exception):
    def __init__(self, cause: CurlError) -> None:
        reason = bare_urls(str(cause).partition(") ")[2].partition(". See https:")[0])
        rewound = cause.code == CurlECode.SEND_FAIL_REWIND
        super().__init__("the connection closed without an answer" if rewound else reason)
        self.sent = cause.code not in _NEVER_SENT
        """Whether the server may have received the request."""
        self.remedy = _REMEDIES.get(cause.code)
        """What the user must do, if trying again cannot help."""


class Response:
    """A response as it arrives. `status` and `headers` are set before the first chunk."""

    def __init__(self) -> None:
        self.status = 0
        self.headers: dict[str, str] = {}
        self._chunks: deque[bytes] = deque()
        self._changed = asyncio.Event()
        self._transfer: asyncio.Future[None] | None = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        assert self._transfer
        while self._chunks or not self._transfer.done():
            if self._chunks:
                yield self._chunks.popleft()
            else:
                self._changed.clear()
                await self._changed.wait()
        try:
            self._transfer.result()
        except CurlError as error:
            raise TransportError(error) from error

    async def read(self, limit: int) -> bytes:
        """The body, or about its first `limit` bytes."""
        body = bytearray()
        async for chunk in self:
            body += chunk
            if len(body) >= limit:
                break
        return bytes(body)

    def _follow(self, transfer: "asyncio.Future[None]") -> None:
        self._transfer = transfer
        transfer.add_done_callback(self._on_done)

    def _on_done(self, transfer: "asyncio.Future[None]") -> None:
        if not transfer.cancelled():
            transfer.exception()  # marks it as seen, for a reader that has left
        self._changed.set()

    def _on_header(self, line: bytes) -> int:
        text = line.decode("latin-1")
        if text.startswith("HTTP/"):
            self.status, self.headers = int(text.split()[1]), {}
        elif ":" in text:
            name, _, value = text.partition(":")
            self.headers[name.lower()] = value.strip()
        return len(line)

    def _on_body(self, chunk: bytes) -> int:
        self._chunks.append(chunk)
        self._changed.set()
        return len(chunk)


class Transport:
    """Keeps connections alive between requests. Follows no redirect, so a key has one host."""

    def __init__(self) -> None:
        self._pool: AsyncCurl | None = None
        self._requests = 0
        self._closing: set[asyncio.Task[None]] = set()
        self._unkept: set[str] = set()

    @contextmanager
    def request(
        self, url: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> Iterator[Response]:
        """GET, or POST a JSON body. Leaving the block early closes the connection."""
        fields = {"user-agent": f"dexter/{__version__}"}
        if body is not None:
            fields["content-type"] = "application/json"
        fields.update((name.lower(), value) for name, value in headers.items())
        lines = [b"expect:", *map(_header_line, fields.items())]
        response = Response()
        curl = Curl()
        if body is not None:
            curl.setopt(CurlOpt.POST, 1)
            curl.setopt(CurlOpt.POSTFIELDSIZE_LARGE, len(body))
            curl.setopt(CurlOpt.UPLOAD_BUFFERSIZE, _UPLOAD_BUFFER_BYTES)
            # Given a body that it can rewind, libcurl sends it again, unseen by the ledger, when
            # a kept connection dies unanswered.
            curl.setopt(CurlOpt.READFUNCTION, io.BytesIO(body).read)
        curl.setopt(CurlOpt.URL, url)
        curl.setopt(CurlOpt.HTTPHEADER, lines)
        curl.setopt(CurlOpt.CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS)
        curl.setopt(CurlOpt.TCP_KEEPALIVE, 1)
        curl.setopt(CurlOpt.SUPPRESS_CONNECT_HEADERS, 1)
        curl.setopt(CurlOpt.HEADERFUNCTION, response._on_header)
        curl.setopt(CurlOpt.WRITEFUNCTION, response._on_body)
        if is_loopback(url):
            curl.setopt(CurlOpt.NOPROXY, "*")
        if url in self._unkept:
            curl.setopt(CurlOpt.FRESH_CONNECT, 1)
            curl.setopt(CurlOpt.FORBID_REUSE, 1)
        pool = self._pool = self._pool or AsyncCurl()
        transfer = pool.add_handle(curl)
        response._follow(transfer)
        self._requests += 1
        try:
            yield response
        finally:
            self._requests -= 1
            if response.headers.get("server") in _DROP_KEPT_CONNECTIONS:
                self._unkept.add(url)
            if not transfer.done():
                with suppress(CurlError):
                    pool.remove_handle(curl)
            curl.close()

    def rest(self) -> None:
        """Drop the kept connections unless one is in use. While it has any, the pool polls."""
        if not self._requests:
            self._drop_pool()

    async def close(self) -> None:
        """A later request opens new connections."""
        self._drop_pool()
        await asyncio.gather(*self._closing)

    def _drop_pool(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            self._closing.add(task := asyncio.create_task(pool.close()))  # type: ignore[no-untyped-call]
            task.add_done_callback(self._closing.discard)


def _header_line(field: tuple[str, str]) -> bytes:
    line = ": ".join(field)
    if not _HEADER.fullmatch(line):
        raise InputError(f"The header {field[0]!r} holds a line break or a bad name; correct it.")
    return line.encode(errors="replace")
