"""Waiting for a browser to come back to a port of ours, or for the user to paste where it ended."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

from dexter.system.errors import DexterError, InputError

WAIT_SECONDS = 600.0
_REQUEST_SECONDS = 10.0


def listener(host: str, port: int, setting: str) -> socket.socket:
    try:
        if host == "::1":
            return socket.create_server((host, port), family=socket.AF_INET6)
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        raise DexterError(
            f"The browser must come back to port {port}, which cannot be opened; end the program "
            f"that uses it, or change `{setting}`."
        ) from None


async def returned(
    listening: socket.socket, is_answer: Callable[[str], object], visit: Awaitable[str | None]
) -> str | None:
    """The address, or its path and query. `visit` may give what the user pasted, or None if they
    gave up."""
    arrived: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        gone = OSError, EOFError, IndexError, asyncio.LimitOverrunError, asyncio.CancelledError
        with suppress(*gone):  # browsers open connections that they never use
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _REQUEST_SECONDS)
            ours = is_answer(target := head.decode("latin-1").split(" ")[1])
            status = "200 OK" if ours else "404 Not Found"
            text = "You can close this page and go back to Dexter." if ours else "Not this login."
            writer.write(f"HTTP/1.0 {status}\r\ncontent-type: text/plain\r\n\r\n{text}\n".encode())
            if ours and not arrived.done():
                arrived.set_result(target)
        writer.close()

    server = await asyncio.start_server(serve, sock=listening)
    pasted = asyncio.ensure_future(visit)
    try:
        either = arrived, pasted
        await asyncio.wait(either, timeout=WAIT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    finally:
        pasted.cancel()
        server.close()
        await asyncio.wait([pasted])
    if arrived.done():
        return arrived.result()
    if pasted.cancelled():
        raise DexterError("The browser did not come back in time; log in again.")
    if (text := (pasted.result() or "").strip()) and not is_answer(text):
        raise InputError(
            "That is not the address to which this login sent the browser; log in again, and "
            "paste the whole address."
        )
    return text or None
