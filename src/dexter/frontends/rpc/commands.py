"""What each command does. A method takes its fields from the request, and returns its `data`."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Literal

from msgspec import UNSET

from dexter.agent.session.entries import Entry, MessageEntry
from dexter.agent.session.excerpts import as_written
from dexter.ai.messages import Image, UserMessage, blocks_of, text_of
from dexter.ai.model import ThinkingLevel
from dexter.frontends.guard_dialogs import ask_trust
from dexter.frontends.rpc import views
from dexter.frontends.rpc.dialogs import Dialogs
from dexter.frontends.rpc.queues import Kind, Mode
from dexter.frontends.rpc.records import Request, present
from dexter.frontends.rpc.runs import Runs
from dexter.guard.spend import Spend
from dexter.runtime.controls import Controls
from dexter.runtime.session_series import SessionSeries, Stayed
from dexter.system.errors import DexterError, InputError
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

_QUEUES: dict[str | None, Kind] = {"steer": "steering", "followUp": "followUp"}
_NEED_NO_SESSION = ("new_session", "switch_session", "abort")
"""So that a client can get away from a session that does not open."""


class Commands:
    def __init__(self, series: SessionSeries, runs: Runs, dialogs: Dialogs) -> None:
        self._series, self._runs, self._dialogs = series, runs, dialogs
        series.stop_work = runs.stop
        self.leaving = False
        self._switches: dict[Callable[[Controls, bool], None], bool] = {}
        """What the client has turned on or off, for every session of this process."""
        self._spend_offset = Spend()
        """Added to the ledger's total, it gives the open session's."""

    async def open(self) -> Controls:
        if self._series.controls:
            return self._series.controls
        with self._dialogs.opening():
            await ask_trust(self._series)
            self._spend_offset = views.recorded_spend(self._series.state.log) - self._series.spend
            controls = await self._series.open()
        controls.steer_from(self._runs.steering)
        for switch, enabled in self._switches.items():
            switch(controls, enabled)
        return controls

    async def carry_out(self, request: Request) -> object:
        handler: Callable[[Request], Awaitable[object]] | None
        if not (handler := getattr(self, f"_do_{request.type}", None)):
            raise InputError(f"Unknown command: {one_line(request.type)}")
        if request.type not in _NEED_NO_SESSION:
            await self.open()
        data = await handler(request)
        return UNSET if data is None and not request.type.startswith("cycle_") else data

    @property
    def _controls(self) -> Controls:
        if not self._series.controls:
            raise DexterError("The session has closed; send the command again")
        return self._series.controls

    async def _do_prompt(self, request: Request) -> None:
        behaviour = request.take("streamingBehavior", Literal["steer", "followUp"], None)
        await self._runs.prompt(request, *_content(request), _QUEUES.get(behaviour))

    async def _do_steer(self, request: Request) -> object:
        return await self._runs.enqueue("steering", *_content(request))

    async def _do_follow_up(self, request: Request) -> object:
        return await self._runs.enqueue("followUp", *_content(request))

    async def _do_abort(self, request: Request) -> None:
        await self._runs.abort()

    async def _do_clear_queue(self, request: Request) -> object:
        return self._runs.queues.clear()

    async def _do_set_steering_mode(self, request: Request) -> None:
        self._runs.queues.modes["steering"] = request.take("mode", Mode)

    async def _do_set_follow_up_mode(self, request: Request) -> None:
        self._runs.queues.modes["followUp"] = request.take("mode", Mode)

    async def _do_get_state(self, request: Request) -> object:
        controls, runs = self._controls, self._runs
        return present(
            model=views.model(controls.model),
            thinkingLevel=controls.session.thinking,
            isStreaming=runs.streaming,
            isCompacting=runs.compacting,
            steeringMode=runs.queues.modes["steering"],
            followUpMode=runs.queues.modes["followUp"],
            sessionFile=views.session_file(controls.log),
            sessionId=controls.session.id,
            sessionName=controls.name or None,
            autoCompactionEnabled=controls.auto_compaction,
            messageCount=len(views.messages(controls.log)),
            pendingMessageCount=len(runs.queues),
        )

    async def _do_get_messages(self, request: Request) -> object:
        return {"messages": views.messages(self._controls.log)}

    async def _do_get_commands(self, request: Request) -> object:
        return {"commands": views.commands(self._series, self._controls)}

    async def _do_get_available_models(self, request: Request) -> object:
        return {"models": list(map(views.model, await self._controls.usable_models()))}

    async def _do_set_model(self, request: Request) -> object:
        await self._controls.use_model(request.take("provider", str), request.take("modelId", str))
        return views.model(self._controls.model)

    async def _do_cycle_model(self, request: Request) -> object:
        """It passes over a model that cannot be used, or it would never get beyond that one."""
        controls = self._controls
        usable = [(model.provider, model.id) for model in await controls.usable_models()]
        own = controls.model.provider, controls.model.id
        at = usable.index(own) if own in usable else len(usable)
        for provider, id in usable[at + 1 :] + usable[:at]:
            try:
                await controls.use_model(provider, id)
            except InputError as error:
                self._dialogs.notify(f"{provider}/{id} is passed over: {error}")
            else:
                model, level = views.model(controls.model), controls.session.thinking
                return {"model": model, "thinkingLevel": level, "isScoped": False}
        return None

    async def _do_get_available_thinking_levels(self, request: Request) -> object:
        return {"levels": self._controls.thinking_levels}

    async def _do_set_thinking_level(self, request: Request) -> None:
        await self._controls.set_thinking(request.take("level", ThinkingLevel))

    async def _do_cycle_thinking_level(self, request: Request) -> object:
        if not self._controls.model.reasoning:
            return None
        await self._controls.cycle_thinking()
        return {"level": self._controls.session.thinking}

    async def _do_compact(self, request: Request) -> object:
        return await self._runs.compact(request, request.take("customInstructions", str, ""))

    async def _do_set_auto_compaction(self, request: Request) -> None:
        self._set(Controls.set_auto_compaction, request)

    async def _do_set_auto_retry(self, request: Request) -> None:
        self._set(Controls.set_auto_retry, request)

    def _set(self, switch: Callable[[Controls, bool], None], request: Request) -> None:
        self._switches[switch] = request.take("enabled", bool)
        switch(self._controls, self._switches[switch])

    async def _do_abort_retry(self, request: Request) -> None:
        if self._runs.retrying:
            await self._runs.abort()

    async def _do_bash(self, request: Request) -> object:
        command = request.take("command", str)
        shared = not request.take("excludeFromContext", bool, False)
        return await self._runs.bash(request, command, shared)

    async def _do_abort_bash(self, request: Request) -> None:
        await self._runs.abort_bash()

    async def _do_get_session_stats(self, request: Request) -> object:
        return views.stats(self._controls, self._series.spend + self._spend_offset)

    async def _do_export_html(self, request: Request) -> object:
        from dexter.frontends import export

        path = export.target(self._controls, request.take("outputPath", str, ""))
        await export.write(self._controls, path)
        return {"path": str(path)}

    async def _do_get_last_assistant_text(self, request: Request) -> object:
        return {"text": self._controls.last_answer.strip() or None}

    async def _do_set_session_name(self, request: Request) -> None:
        if not (name := " ".join(request.take("name", str).split())):
            raise InputError("The session's name is empty; give one")
        self._controls.rename(name)

    async def _do_get_entries(self, request: Request) -> object:
        log, since = self._controls.log, request.take("since", str, None)
        first = 0 if since is None else list(log.entries).index(self._entry(since).id) + 1
        return {"entries": as_written(log, list(log.entries.values())[first:]), "leafId": log.leaf}

    async def _do_get_tree(self, request: Request) -> object:
        return views.tree(self._controls)

    async def _do_get_fork_messages(self, request: Request) -> object:
        prompts = ((id, _prompt_of(entry)) for id, entry in self._controls.log.entries.items())
        return {"messages": [{"entryId": id, "text": text} for id, text in prompts if text]}

    async def _do_new_session(self, request: Request) -> object:
        parent = request.take("parentSession", str, "")
        return await self._leave(partial(self._series.start_new, Path(parent) if parent else None))

    async def _do_switch_session(self, request: Request) -> object:
        path = Path(request.take("sessionPath", str)).expanduser()
        if self._series.is_open(path) and self._series.controls:
            await self._runs.stop()
            return {"cancelled": False}
        return await self._leave(partial(self._series.switch, path))

    async def _do_fork(self, request: Request) -> object:
        entry = self._entry(request.take("entryId", str))
        if (text := _prompt_of(entry)) is None:
            raise InputError("That entry is no prompt; take an id from `get_fork_messages`")
        outcome = await self._leave(partial(self._series.branch_off, entry.parent_id))
        return outcome if outcome["cancelled"] else {"text": text, **outcome}

    async def _do_clone(self, request: Request) -> object:
        await self._runs.stop()  # which settles the leaf
        return await self._leave(partial(self._series.branch_off, self._controls.log.leaf))

    async def _leave(self, change: Callable[[], Awaitable[None]]) -> JsonObject:
        self.leaving = True
        try:
            await change()
            if len(self._runs.queues):
                self._runs.queues.clear()
            await self.open()
        except Stayed:
            return {"cancelled": True}
        finally:
            self.leaving = False
        return {"cancelled": False}

    def _entry(self, id: str) -> Entry:
        if not (entry := self._controls.log.entries.get(id)):
            raise InputError(f"Entry not found: {one_line(id)}; take an id from `get_entries`")
        return entry


def _content(request: Request) -> tuple[str, list[Image]]:
    return request.take("message", str), request.take("images", list[Image], [])


def _prompt_of(entry: Entry) -> str | None:
    if isinstance(entry, MessageEntry) and isinstance(entry.message, UserMessage):
        return text_of(blocks_of(entry.message))
    return None
