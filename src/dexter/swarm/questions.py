"""A child's questions, on their way up to the user and back."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal

from dexter.runtime.ui import UI
from dexter.swarm.protocol import Answer, Question, Withdrawn


class Approver(UI):
    """Has calls approved, and declines all else. To be interactive would also let MCP servers out
    of the sandbox, and put questions of trust and logins."""

    _attended = True

    def __init__(self, ask: Callable[[str, Sequence[str]], Awaitable[str | None]]) -> None:
        self._ask = ask

    async def _put_choice(self, title: str, options: Sequence[str]) -> str | None:
        return await self._ask(title, options)


class RelayedUI(UI):
    """The child's side."""

    interactive = True

    def __init__(self, send: Callable[[Question | Withdrawn], None]) -> None:
        self._send, self._ids = send, itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}

    async def select(self, title: str, options: Sequence[str]) -> str | None:
        chosen: str | None = await self._ask("select", title, *options)
        return chosen

    async def confirm(self, title: str, message: str = "") -> bool:
        return bool(await self._ask("confirm", title, message))

    async def input(self, title: str, default: str = "", *, secret: bool = False) -> str | None:
        typed: str | None = await self._ask("secret" if secret else "input", title, default)
        return typed

    def answered(self, answer: Answer) -> None:
        if (waiting := self._waiting.get(answer.id)) and not waiting.done():
            waiting.set_result(answer.value)

    async def _ask(
        self, kind: Literal["select", "confirm", "input", "secret"], title: str, *details: str
    ) -> Any:
        id = next(self._ids)
        self._waiting[id] = asyncio.get_running_loop().create_future()
        self._send(Question(id, kind, title, details))
        try:
            return await self._waiting[id]
        finally:
            if self._waiting.pop(id).cancelled():
                self._send(Withdrawn(id))


class Questions:
    """The parent's side. `name` is the child's."""

    def __init__(self, ui: UI, name: str, send: Callable[[Answer], None]) -> None:
        self._ui, self._name, self._send = ui, name, send
        self._open: dict[int, asyncio.Task[None]] = {}

    def put(self, question: Question) -> None:
        task = self._open[question.id] = asyncio.create_task(self._ask(question))
        task.add_done_callback(lambda _: self._open.pop(question.id))

    def withdraw(self, id: int | None = None) -> None:
        """By default, all."""
        for known, task in self._open.items():
            if id in (None, known):
                task.cancel()

    async def _ask(self, question: Question) -> None:
        title, details = f"[{self._name}] {question.title}", question.details
        value: str | bool | None = None
        try:
            if question.kind == "select":
                value = await self._ui._put_choice(title, details)
            elif question.kind == "confirm":
                value = await self._ui.confirm(title, *details)
            else:
                value = await self._ui.input(title, *details, secret=question.kind == "secret")
        finally:
            self._send(Answer(question.id, value))
