"""The editor's two pipes, as a transport of the SDK.

The SDK's own transport queues what it sends. This one writes at once, so that an event's listener,
which cannot wait, keeps its place among requests and responses.
"""

import asyncio
from collections.abc import Callable

from acp import CLIENT_METHODS
from acp.utils import serialize_params
from pydantic import BaseModel

from dexter.frontends.stdio import MAX_LINE_BYTES
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject

_END = b""
_NO_JSON, _NO_REQUEST = -32700, -32600


class Link:
    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write, self._lines = write, asyncio.Queue[bytes | None]()
        self._held: dict[str, list[JsonObject]] = {}
        self._unanswered = 0
        self.answered = asyncio.Event()
        """Set while every request of the editor's has its response."""
        self.answered.set()

    def feed(self, line: bytes | None) -> None:
        """None stands for a line that is too long."""
        self._lines.put_nowait(line)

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
        self.feed(_END)

    async def send(self, message: JsonObject) -> None:
        self._put(message)
        if "method" not in message:
            for held in self._held.pop((message.get("result") or {}).get("sessionId", ""), ()):
                self._put(held)
            self._unanswered -= 1
            if not self._unanswered:
                self.answered.set()

    async def receive(self) -> JsonObject | None:
        while (line := await self._lines.get()) != _END:
            if line is None:
                self._refuse(
                    _NO_REQUEST, f"A message is over {MAX_LINE_BYTES >> 20} MB; attach less."
                )
            elif message := self._parsed(line):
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
            self._refuse(_NO_JSON, "A line is not JSON; send one message a line.")
            return None
        match message:
            case {"method": str()} | {"id": _, "result": _} | {"id": _, "error": dict()}:
                return dict(message)
            case _:
                self._refuse(_NO_REQUEST, "A line is no JSON-RPC request or response.")
                return None

    def _refuse(self, code: int, why: str) -> None:
        self._put({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": why}})

    def _put(self, message: JsonObject) -> None:
        try:
            self._write(jsontext.encode(message) + b"\n")
        except OSError:  # the editor has left
            self.end()
