"""Requests to Node and from it, while a session is open. `js/link.mjs` is the other end."""

import asyncio
import inspect
import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from dexter.extensions.pi_bridge.node import POLL_SECONDS, Node
from dexter.system import debuglog, jsontext
from dexter.system.channel import Channel, as_plain
from dexter.system.errors import DexterError
from dexter.system.jsontext import JsonObject

HANDLER_SECONDS = 60.0
"""Time in which it waits for the user, a command or a tool does not count."""
PING_SECONDS = 5.0


class ExtensionError(Exception):
    """Something thrown in Node, or a handler's silence."""


class NodeEnded(ExtensionError):
    def __init__(self) -> None:
        super().__init__("the Node process that it ran in has ended; /reload starts it again")


class _Message(Struct, frozen=True):
    """A request if it has a `method`, else a reply."""

    id: int = 0
    method: str = ""
    params: JsonObject = {}
    result: Any = None
    error: str | None = None
    stack: str = ""
    cancel: int = 0


class Link:
    def __init__(
        self, serve: Callable[[str, JsonObject], object], warn: Callable[[str], None]
    ) -> None:
        self._serve, self._warn = serve, warn
        self._ids = itertools.count(1)
        self._awaited: dict[int, asyncio.Future[_Message]] = {}
        self._serving: dict[int, asyncio.Task[None]] = {}
        self._patient = 0
        """How many requests without a time limit are under way."""
        self._readers: list[asyncio.Task[None]] = []
        self._ended = True
        """Also until it is open, so that a guard in a Node that never started lets nothing pass."""

    async def open(self, node: Node) -> None:
        self._node, loop = node, asyncio.get_running_loop()
        ends = (node.requests, node.questions)
        self._channels = [await Channel[_Message].over(end.dup(), _Message) for end in ends]
        self._readers = [loop.create_task(self._read(channel)) for channel in self._channels]
        output, self._ended = node.process.output, False
        loop.add_reader(output, lambda: node.pass_on_output() or loop.remove_reader(output))

    async def request(self, method: str, patient: bool = False, **params: object) -> Any:
        """Raises `ExtensionError`."""
        if self._ended:
            raise NodeEnded
        try:
            reply = await self._reply(method, params, patient, HANDLER_SECONDS)
        except TimeoutError:
            try:
                await self._reply("ping", {}, False, PING_SECONDS)
            except TimeoutError:
                self._end("was ended because it hung")
            raise ExtensionError(f"it gave no answer in {HANDLER_SECONDS:g} s") from None
        if reply.error is not None:
            error = ExtensionError(jsontext.scrub(reply.error))
            error.add_note(reply.stack)
            raise error
        return jsontext.scrub(reply.result)

    async def close(self) -> None:
        tasks = [*self._readers, *self._serving.values()]
        self._end("")
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _reply(self, method: str, params: object, patient: bool, left: float) -> _Message:
        id, channel = next(self._ids), self._channels[0]
        reply: asyncio.Future[_Message] = asyncio.get_running_loop().create_future()
        self._awaited[id] = reply
        self._patient += patient
        try:
            channel.send({"id": id, "method": method, "params": params})
            while not (await asyncio.wait([reply], timeout=POLL_SECONDS))[0]:
                if not self._node.running:  # something that it started may hold the sockets open
                    self._end("has crashed")
                elif not self._excused and (left := left - POLL_SECONDS) <= 0:
                    raise TimeoutError
            if reply.cancelled():
                raise NodeEnded
            return reply.result()
        finally:
            self._patient -= patient
            del self._awaited[id]
            if not reply.done():
                channel.send({"cancel": id})

    @property
    def _excused(self) -> bool:
        """Node has reason to be slow. A compaction is none: it may wait for the run's end."""
        return self._patient > 0 or any(t.get_name() != "compact" for t in self._serving.values())

    async def _read(self, channel: Channel[_Message]) -> None:
        with suppress(ValueError, RecursionError):
            while message := await channel.receive():
                if message.method:
                    answer = self._answer(channel, message)
                    self._serving[message.id] = asyncio.create_task(answer, name=message.method)
                elif message.cancel:
                    if task := self._serving.pop(message.cancel, None):
                        task.cancel()
                elif (reply := self._awaited.get(message.id)) and not reply.done():
                    reply.set_result(message)
        self._end("has crashed")

    async def _answer(self, channel: Channel[_Message], asked: _Message) -> None:
        try:
            result = self._serve(asked.method, jsontext.scrub(asked.params))
            result = await result if inspect.isawaitable(result) else result
            reply = {"result": as_plain(result)}
        except Exception as error:
            said = str(error) if isinstance(error, DexterError) else debuglog.record(error)
            reply = {"error": said}
        finally:
            self._serving.pop(asked.id, None)
        channel.send({"id": asked.id, **reply})

    def _end(self, how: str) -> None:
        if self._ended:
            return
        self._ended = True
        if asyncio.get_running_loop().remove_reader(self._node.process.output):
            self._node.pass_on_output()  # its last words
        for task in (*self._readers, *self._serving.values()):
            task.cancel()
        for reply in self._awaited.values():
            reply.cancel()
        for channel in self._channels:
            channel.drop()
        self._node.close()
        if how:
            self._warn(f"The Node process of pi's extensions {how}; /reload starts it again.")
