"""The editor's two pipes, as a transport of the SDK.

The SDK's own transport queues what it sends. This one writes at once, so that an event's listener,
which cannot wait, keeps its place among requests and responses.
"""

import asyncio
import codecs
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from acp import CLIENT_METHODS, RequestError
from acp.utils import serialize_params
from pydantic import BaseModel

from dexter.system import jsontext
from dexter.system.jsontext import JsonObject

MAX_LINE_BYTES = 64 * 1024 * 1024
_EARLY_ID = re.compile(rb'[^\[]{0,100}?"id":\s*(\d{1,18}|"[\w-]{1,64}")')


class Link:
    def __init__(self, source: BinaryIO, write: Callable[[bytes], None]) -> None:
        self._write, self._lines = write, asyncio.Queue[bytes]()
        self._held: dict[str, list[JsonObject]] = {}
        self._unanswered = 0
        self.answered = asyncio.Event()
        """Set while every request of the editor's has its response."""
        self.answered.set()
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._read, args=(source, loop), daemon=True).start()

    def hold(self, session_id: str) -> None:
        """Keep back a new session's updates until a response has told the editor its id."""
        self._held[session_id] = []

    def update(self, session_id: str, update: BaseModel) -> None:
        params = {"sessionId": session_id, "update": serialize_params(update)}
        message = {"jsonrpc": "2.0", "method": CLIENT_METHODS["session_update"], "params": params}
        if session_id in self._held:
            self._held[session_id].append(message)
        else:
            self._put(message)

    def end(self) -> None:
        self._lines.put_nowait(b"")

    async def send(self, message: JsonObject) -> None:
        self._put(message)
        if "method" not in message:
            for held in self._held.pop((message.get("result") or {}).get("sessionId", ""), ()):
                self._put(held)
            self._unanswered -= 1
            if not self._unanswered:
                self.answered.set()

    async def receive(self) -> JsonObject | None:
        while line := await self._lines.get():
            if len(line) > MAX_LINE_BYTES:
                found = _EARLY_ID.match(line)
                why = f"A message is larger than {MAX_LINE_BYTES >> 20} MB; attach less."
                self._refuse(RequestError(-32600, why), found and jsontext.loads(found[1]))
            elif (line := line.removeprefix(codecs.BOM_UTF8).strip()) and (
                message := self._parsed(line)
            ):
                if message.get("method") is not None and "id" in message:
                    self._unanswered += 1
                    self.answered.clear()
                return message
        return None

    async def close(self) -> None:
        """The pipes end with the process."""

    def _parsed(self, line: bytes) -> JsonObject | None:
        try:
            message = jsontext.loads(line)
        except ValueError:
            self._refuse(RequestError(-32700, "A line is not JSON; send one message a line."))
            return None
        match message:
            case {"method": str()} | {"id": _, "result": _} | {"id": _, "error": dict()}:
                return dict(message)
            case _:
                self._refuse(RequestError(-32600, "A line is no JSON-RPC request or response."))
                return None

    def _refuse(self, error: RequestError, id: object = None) -> None:
        self._put({"jsonrpc": "2.0", "id": id, "error": error.to_error_obj()})

    def _put(self, message: JsonObject) -> None:
        try:
            self._write(jsontext.encode(message) + b"\n")
        except OSError:  # the editor has left
            self.end()

    def _read(self, source: BinaryIO, loop: asyncio.AbstractEventLoop) -> None:
        """In a thread, which can read a pipe, a socket, a file or a terminal alike."""
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError), source:
                while line := source.readline(MAX_LINE_BYTES + 1):
                    loop.call_soon_threadsafe(self._lines.put_nowait, line)
                    while len(line) > MAX_LINE_BYTES and not line.endswith(b"\n"):
                        line = source.readline(MAX_LINE_BYTES + 1)
            loop.call_soon_threadsafe(self.end)
