"""pi's events that handlers only hear. Ours are not awaited, so they wait here, in order."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping

from dexter.agent import events
from dexter.agent.session.entries import Compaction
from dexter.extensions.pi_bridge.services import OWN_REQUEST, model_for_pi
from dexter.runtime.session import Session
from dexter.system.channel import as_plain
from dexter.system.clock import epoch_ms
from dexter.system.jsontext import JsonObject

_AS_THEY_ARE = (
    *("agent_start", "agent_settled", "message_start", "message_end"),
    *("tool_execution_start", "tool_execution_update", "tool_execution_end"),
)
ANNOUNCED = (
    *_AS_THEY_ARE,
    *("session_start", "session_shutdown", "session_tree", "session_compact", "model_select"),
    *("agent_end", "turn_start", "turn_end", "message_update", "after_provider_response"),
)


class Announcer:
    def __init__(
        self,
        session: Session,
        is_heard: Callable[[str], bool],
        deliver: Callable[[JsonObject], Coroutine[None, None, None]],
    ) -> None:
        self._conversation, self._is_heard, self._deliver = session._conversation, is_heard, deliver
        self._queue: asyncio.Queue[JsonObject] = asyncio.Queue()
        self._task = self._delivery = asyncio.create_task(self._pump())
        self._view, self._model = self._conversation.log.view, self._conversation.model
        self._turn, self._ended = 0, False
        self._message: object = None
        self._conversation.gate.on_response, self._secrets = self._responded, session._parts.secrets

    def announce(self, type: str, **fields: object) -> None:
        if self._is_heard(type):
            self._queue.put_nowait(as_plain({**fields, "type": type}))

    def hear(self, event: events.Event) -> None:
        match event:
            case events.AgentStart():
                self._turn = 0
            case events.TurnStart():
                self._ended = False
                self.announce("turn_start", turnIndex=self._turn, timestamp=epoch_ms())
            case events.TurnEnd():
                fields = {"message": event.message, "toolResults": event.tool_results}
                self.announce("turn_end", turnIndex=self._turn, **fields)
                self._turn += 1
            case events.AgentEnd():
                self.end()
            case events.AgentSettled(aborted=True) if self._delivery is not self._task:
                self._delivery.cancel()  # or the next prompt would wait for it
            case events.MessageStart():
                self._message = event.message
            case events.MessageUpdate():
                delta = event.assistant_message_event
                self.announce("message_update", message=self._message, assistantMessageEvent=delta)
            case events.CompactionEnd(result=events.CompactionResult(summary=summary)) if summary:
                branch = reversed(self._conversation.log.branch())
                entry = next(e for e in branch if isinstance(e, Compaction))
                self.announce("session_compact", compactionEntry=entry, reason=event.reason)
            case _:
                pass
        if event.type in _AS_THEY_ARE and self._is_heard(event.type):
            self._queue.put_nowait(as_plain(event))

    def end(self) -> None:
        """Told before a run is over if that can be, so that a handler can make it go on."""
        if not self._ended:
            self._ended = True
            self.announce("agent_end", messages=self._conversation.added)

    def model_chosen(self) -> None:
        before, self._model = self._model, self._conversation.model
        if str(before) != str(self._model):
            models = {"model": model_for_pi(self._model), "previousModel": model_for_pi(before)}
            self.announce("model_select", source="set", **models)

    async def catch_up(self) -> None:
        """Wait until all so far has been heard."""
        log = self._conversation.log
        if log.view is not self._view:  # a move in the tree makes a new one
            self._view = log.view
            self.announce("session_tree", newLeafId=log.leaf)
        await self._queue.join()

    async def stop(self) -> None:
        for task in (tasks := {self._task, self._delivery}):
            task.cancel()
        await asyncio.wait(tasks)

    def _responded(self, status: int, headers: Mapping[str, str]) -> None:
        if not OWN_REQUEST.get():
            masked = {name: self._secrets.mask(text) for name, text in headers.items()}
            self.announce("after_provider_response", status=status, headers=masked)

    async def _pump(self) -> None:
        while True:
            self._delivery = asyncio.create_task(self._deliver(await self._queue.get()))
            await asyncio.wait([self._delivery])
            self._queue.task_done()
