"""As much of an HTTP server as the relay needs: one request to a connection, a streamed answer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress

import h11

MAX_BODY_BYTES = 64 * 1024 * 1024
_READ_BYTES = 256 * 1024


class Exchange:
    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self.path, self.body = "", bytearray()
        self.headers: dict[str, str] = {}
        self._writer, self._http = writer, h11.Connection(h11.SERVER)

    @property
    def begun(self) -> bool:
        return self._http.our_state is not h11.SEND_RESPONSE

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        fields = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
        self._send(h11.Response(status_code=status, headers=[*fields, (b"connection", b"close")]))

    def write(self, data: bytes) -> None:
        self._send(h11.Data(data))

    def _send(self, event: h11.Event) -> None:
        data = self._http.send(event)
        if data and not self._writer.is_closing():
            self._writer.write(data)

    async def _receive(self, reader: asyncio.StreamReader) -> bool:
        """Whether a whole request came."""
        while len(self.body) <= MAX_BODY_BYTES:
            match self._http.next_event():
                case h11.NEED_DATA:
                    self._http.receive_data(await reader.read(_READ_BYTES))
                case h11.Request(target=target, headers=headers):
                    self.path = target.decode().partition("?")[0]
                    self.headers = {k.decode(): v.decode("latin-1") for k, v in headers}
                case h11.Data(data=data):
                    self.body += data
                case event:
                    return isinstance(event, h11.EndOfMessage)
        return False


@asynccontextmanager
async def serving(answer: Callable[[Exchange], Awaitable[None]]) -> AsyncIterator[str]:
    """Gives the address. An answer is cancelled when its client leaves, and at the block's end."""
    answering: set[asyncio.Task[None]] = set()

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        exchange, task = Exchange(writer), asyncio.current_task()
        assert task

        async def until_it_leaves() -> None:
            with suppress(OSError):
                await reader.read(1)
            task.cancel()

        with suppress(h11.RemoteProtocolError, ConnectionError):
            if await exchange._receive(reader):
                watching = asyncio.create_task(until_it_leaves())
                try:
                    await answer(exchange)
                finally:
                    watching.cancel()
                exchange._send(h11.EndOfMessage())

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answering.add(task := asyncio.create_task(converse(reader, writer)))
        task.add_done_callback(answering.discard)
        task.add_done_callback(lambda _: writer.close())

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()
        for task in answering:
            task.cancel()
        if answering:
            await asyncio.wait(answering)
