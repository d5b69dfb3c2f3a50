"""Signing in with a browser, which brings a code back to a port of ours (RFC 7636 and 8252)."""

import asyncio
import base64
import hashlib
import secrets
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import parse_qsl, urlencode, urlsplit

from dexter.ai.login import oauth, stored
from dexter.system.errors import DexterError, InputError

WAIT_SECONDS = 600.0
_REQUEST_SECONDS = 10.0
Visit = Callable[[str], Awaitable[str | None]]
"""Sends the user to a page. It may return what they pasted, or None if they gave up."""


async def sign_in(client: oauth.Client, visit: Visit) -> stored.Login | None:
    back = urlsplit(client.redirect_uri)
    with _listener(back.hostname or "", back.port or 0) as listener:
        attempt = _Attempt(client, listener.getsockname()[1])
        server = await asyncio.start_server(attempt.serve, sock=listener)
        pasted = asyncio.ensure_future(visit(attempt.page))
        try:
            either = attempt.returned, pasted
            await asyncio.wait(either, timeout=WAIT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            pasted.cancel()
            server.close()
            await asyncio.wait([pasted])
    if attempt.returned.done():
        return await attempt.exchange(attempt.returned.result())
    if pasted.cancelled():
        raise DexterError("The browser did not come back in time; log in again.")
    if not (text := (pasted.result() or "").strip()):
        return None
    if not (fields := attempt.answer_in(text)):
        raise InputError(
            "That is not the address to which this login sent the browser; log in again, and "
            "paste the whole address."
        )
    return await attempt.exchange(fields)


class _Attempt:
    def __init__(self, client: oauth.Client, port: int) -> None:
        self._client = client
        self._verifier, self._state = secrets.token_urlsafe(48), secrets.token_urlsafe(16)
        self.returned: asyncio.Future[dict[str, str]] = asyncio.get_running_loop().create_future()
        back = urlsplit(client.redirect_uri)
        self._back = back._replace(netloc=back.netloc + f":{port}" * (not back.port)).geturl()
        digest = hashlib.sha256(self._verifier.encode()).digest()
        challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        asked = client.opening | {"code_challenge": challenge, "code_challenge_method": "S256"}
        if client.dialect == "openrouter":  # it need not hand back a state, but keeps the path
            self._back += f"/{self._state}"
            asked["callback_url"] = self._back
        else:
            asked |= {"response_type": "code", "redirect_uri": self._back, "state": self._state}
        joint = "&" if "?" in client.authorize_url else "?"
        self.page = f"{client.authorize_url}{joint}{urlencode(asked)}"

    def answer_in(self, address: str) -> dict[str, str] | None:
        """The parameters, if the address answers this attempt and no other."""
        path, _, query = address.partition("#")[0].partition("?")
        fields = dict(parse_qsl(query))
        ours = self._state in (fields.get("state"), path.rpartition("/")[2])
        return fields if ours and fields.keys() & {"code", "error"} else None

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        gone = OSError, EOFError, IndexError, asyncio.LimitOverrunError, asyncio.CancelledError
        with suppress(*gone):  # browsers open connections that they never use
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _REQUEST_SECONDS)
            fields = self.answer_in(head.decode("latin-1").split(" ")[1])
            status = "200 OK" if fields else "404 Not Found"
            text = "You can close this page and go back to Dexter." if fields else "Not this login."
            writer.write(f"HTTP/1.0 {status}\r\ncontent-type: text/plain\r\n\r\n{text}\n".encode())
            if fields and not self.returned.done():
                self.returned.set_result(fields)
        writer.close()

    async def exchange(self, fields: dict[str, str]) -> stored.Login:
        client = self._client
        if "error" in fields:
            raise oauth.Refusal(client, fields)
        proof = {"code": fields["code"], "code_verifier": self._verifier}
        if client.dialect == "standard":
            return await oauth.grant(client, "authorization_code", redirect_uri=self._back, **proof)
        proof["code_challenge_method"] = "S256"
        key = (await oauth.post(client, client.token_url, proof)).get("key")
        if not (key and isinstance(key, str)):
            raise oauth.unusable(client, "tokenUrl")
        return stored.with_key(key)


def _listener(host: str, port: int) -> socket.socket:
    try:
        if host == "::1":
            return socket.create_server((host, port), family=socket.AF_INET6)
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        raise DexterError(
            f"The browser must come back to port {port}, which cannot be opened; end the program "
            "that uses it, or change `oauth.redirectUri`."
        ) from None
