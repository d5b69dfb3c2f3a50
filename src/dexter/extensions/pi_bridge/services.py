"""What an extension in Node can ask of the session. Each public method is one request."""

import asyncio
import os
from collections.abc import Awaitable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from msgspec import convert

from dexter.agent import events, size
from dexter.agent.arguments import spec_of
from dexter.agent.gate import output_room
from dexter.agent.session.entries import Compaction, Custom, Entry, Label
from dexter.agent.tool import ToolContext
from dexter.ai.messages import AssistantMessage, Image, Message, Text, text_of
from dexter.ai.model import Model, ThinkingLevel
from dexter.ai.prompt import Prompt
from dexter.extensions.pi_bridge.outbox import Outbox, Said
from dexter.runtime.controls import Controls
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.prompting import preamble_for
from dexter.system.channel import as_plain
from dexter.system.errors import DexterError
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line, printable

T = TypeVar("T")
EXEC_SECONDS = 3600
"""For a command that names no timeout."""
OWN_REQUEST = ContextVar("OWN_REQUEST", default=False)
"""Handlers do not hear of an extension's request, or one that makes a request would never end."""
Content = tuple[Text | Image, ...]
# Our commands have one stream, so stderr is held back and follows a mark.
_APART = '{ said=$("$@" 2>&1 >&3); code=$?; } 3>&1; printf %s%s "$0" "$said"; exit $code'
_MODEL_FIELDS = (
    *("id", "provider", "name", "api", "reasoning", "input", "cost", "contextWindow"),
    "maxTokens",
)


def model_for_pi(model: Model) -> JsonObject:
    """Without its address and headers, which can hold a key."""
    fields = as_plain(model) | {"name": model.name or model.id}
    return {name: fields[name] for name in _MODEL_FIELDS}


class Services:
    def __init__(self, api: ExtensionAPI, outbox: Outbox) -> None:
        self._api, self._outbox, self._session = api, outbox, api.session
        self._parts, self._conversation = self._session._parts, self._session._conversation
        self._log = self._conversation.log
        self._said: set[tuple[str, str]] = set()
        self._calls: dict[str, ToolContext] = {}
        """Those of pi's tools that are running."""

    def notify(self, message: str, warning: bool = False) -> None:
        self._parts.bus.emit(events.Notice(printable(message), "warning" if warning else "info"))

    def ignored(self, path: str, thing: str) -> None:
        """Without a user, pi does nothing for these either."""
        if self._api.ui.interactive and (path, thing) not in self._said:
            self._said.add((path, thing))
            self.notify(f"The extension {path} goes without {thing}, which Dexter lacks.", True)

    async def select(self, title: str, options: list[str], timeout: float = 0) -> str | None:
        return await _within(timeout, self._api.ui.select(str(title), list(map(str, options))))

    async def confirm(self, title: str, message: str = "", timeout: float = 0) -> bool | None:
        return await _within(timeout, self._api.ui.confirm(str(title), str(message)))

    async def input(self, title: str, text: str = "", timeout: float = 0) -> str | None:
        return await _within(timeout, self._api.ui.input(str(title), str(text)))

    def set_status(self, key: str, text: str | None = None) -> None:
        self._api.ui.set_status(str(key), None if text is None else printable(str(text)))

    def set_widget(self, key: str, lines: list[str] | None = None, below: bool = False) -> None:
        self._api.ui._place_widget(str(key), below)
        self._api.ui.set_widget(str(key), lines and [printable(str(line)) for line in lines])

    def set_title(self, title: str) -> None:
        self._api.ui._set_title(one_line(str(title)))

    def set_draft(self, text: str) -> None:
        self._api.ui.set_draft(str(text))

    def state(self) -> JsonObject:
        return {
            "model": model_for_pi(self._conversation.model),
            "thinking": self._session.thinking,
            "idle": self._outbox.idle,
            "pending": self._outbox.pending,
        }

    def session(self) -> JsonObject:
        log, name = self._log, Controls(self._session).name
        facts = {"header": log.header, "file": log.path, "leaf": log.leaf}
        return {**facts, "name": name, "labels": log.labels()}

    def entries(self, id: str | None = None, branch: bool = False) -> list[Entry]:
        if id is not None:
            return [self._log.entries[id]] if id in self._log.entries else []
        return self._log.branch() if branch else list(self._log.entries.values())

    def append_entry(self, custom_type: str, data: Any = None) -> Entry:
        if custom_type.startswith("dexter."):
            raise DexterError("Entries whose type starts with `dexter.` are Dexter's own")
        self._log.append(Custom(custom_type, data))
        return self._log.entries[str(self._log.leaf)]

    def rename(self, name: str) -> None:
        Controls(self._session).rename(str(name))

    def set_label(self, entry: str, label: str | None = None) -> None:
        self._log.append(convert({"targetId": entry, "label": label}, Label))

    def send(self, message: JsonObject, triggers: bool, deliver_as: str = "") -> None:
        self._outbox.post(convert(message, Said), triggers, deliver_as == "followUp")

    def prompt(self, text: str) -> None:
        self._outbox.prompt(text)

    def queue_command(self, name: str) -> bool:
        return self._api.ui._queue_command(name)

    def system_prompt(self) -> str:
        model = self._conversation.model
        return self._log.view.preamble.text or preamble_for(self._parts, model).text

    def context_usage(self) -> JsonObject:
        tokens, window = self._conversation.prompt_tokens(), self._conversation.window
        return {"tokens": tokens, "contextWindow": window, "percent": 100 * tokens / window}

    async def compact(self, focus: str = "") -> Entry | None:
        if not await self._outbox.compact(str(focus)):
            raise DexterError("The context could not be made smaller")
        return next((e for e in reversed(self._log.branch()) if isinstance(e, Compaction)), None)

    async def wait_for_idle(self) -> None:
        await self._outbox.wait_for_idle()

    def abort(self) -> None:
        self._outbox.abort()

    async def exec(self, argv: list[str], cwd: str = "", timeout: float = 0) -> JsonObject:
        mark = os.urandom(8).hex()
        done = await self._api.exec(
            ["/bin/sh", "-c", _APART, mark, *argv],
            cwd=Path(self._session.cwd, cwd),
            timeout=timeout / 1000 or EXEC_SECONDS,
        )
        out, _, said = done.output.partition(mark)
        code = 1 if done.code is None else done.code
        stderr = said.replace(mark, "sh")
        return {"stdout": out, "stderr": stderr, "code": code, "killed": done.code is None}

    def tools(self) -> list[JsonObject]:
        toolbox = self._parts.toolbox
        return [
            as_plain(spec_of(tool)) | {"active": not toolbox.is_paused(tool.name)}
            for tool in toolbox.enabled
        ]

    def set_active_tools(self, names: list[str]) -> None:
        self._parts.toolbox.pause_all_but(names)

    def update(self, call_id: str, content: object = (), details: Any = None) -> None:
        if context := self._calls.get(call_id):
            context.update(text_of(convert(content, Content)), details)

    async def call_tool(self, name: str, args: JsonObject, call_id: str = "") -> JsonObject:
        if not (context := self._calls.get(call_id)):
            raise DexterError("Only a running tool can call another")
        output = await context.call(name, args)
        result = {"content": [Text(output.text), *output.images], "details": output.details}
        return {"result": result, "isError": output.is_error}

    def commands(self) -> list[JsonObject]:
        rows = [(n, c.description, "extension", c.owner) for n, c in self._parts.commands.items()]
        for name, about in Controls(self._session).prompts().items():
            rows.append((name, about, "skill" if name.startswith("skill:") else "prompt", ""))
        return [
            {"name": name, "description": about, "source": source, "sourceInfo": {"path": path}}
            for name, about, source, path in rows
        ]

    async def models(self) -> list[JsonObject]:
        return list(map(model_for_pi, await self._parts.models.listing(lambda said: None)))

    async def find_model(self, name: str) -> JsonObject | None:
        with suppress(DexterError):
            model, _ = await self._parts.models.named(name)
            return model_for_pi(model) if str(model) == name else None
        return None

    async def set_model(self, name: str) -> bool:
        with suppress(DexterError):
            await self._session.set_model(name)
            return True
        return False

    async def set_thinking(self, level: str) -> None:
        await Controls(self._session).set_thinking(convert(level, ThinkingLevel))

    async def complete(
        self,
        name: str,
        messages: object,
        system_prompt: str = "",
        max_tokens: int = 0,
        reasoning: str = "off",
    ) -> AssistantMessage:
        """A request of the extension's own. It passes the gate, and so the ledger."""
        OWN_REQUEST.set(True)  # each request of Node's has a task of its own
        gate, (model, _) = self._conversation.gate, await self._parts.models.real(name)
        gate.ledger.check_priced(model)
        prompt = Prompt(system_prompt, (), convert(messages, list[Message]))
        room = output_room(model, size.prompt_tokens(prompt))
        level = model.supported_level(convert(reasoning, ThinkingLevel))
        async with self._parts.brake.applied():
            self._parts.brake.check()
            limit = min(room, max_tokens) if max_tokens > 0 else room
            return await gate.ask(model, prompt, level, self._session.id, limit)


async def _within(milliseconds: float, answer: Awaitable[T]) -> T | None:
    with suppress(TimeoutError):
        async with asyncio.timeout(milliseconds / 1000 or None):
            return await answer
    return None
