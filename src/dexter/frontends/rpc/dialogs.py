"""Questions and notices, as `extension_ui_request` records."""

import asyncio
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

from dexter.frontends.rpc.records import Output, Request, present
from dexter.runtime.ui import UI
from dexter.system.errors import InputError
from dexter.system.redaction import redacted

OPENING_TIMEOUT_MS = 20_000
"""pi's `RpcClient` cannot answer a question, and waits 30 seconds for a response."""
_KEY_AND_CONTENT = {
    "setStatus": ("statusKey", "statusText"),
    "setWidget": ("widgetKey", "widgetLines"),
}


class _Question(Struct, frozen=True):
    answer: "asyncio.Future[Any]"
    field: str
    kind: type
    allowed: Sequence[str] | None


class Dialogs(UI):
    interactive = True

    def __init__(self, output: Output, on_ask: Callable[[], None]) -> None:
        self._output, self._on_ask = output, on_ask
        self._open: dict[str, _Question] = {}
        self._shown: dict[tuple[str, str], object] = {}
        self._opening = self._closed = False
        self._answers: bool | None = None
        """Whether the client answers questions, once that is known."""

    async def select(self, title: str, options: Sequence[str]) -> str | None:
        return await self._choose(title, options, strict=True)

    async def select_or_input(self, title: str, options: Sequence[str]) -> str | None:
        return await self._choose(title, options, strict=False)

    async def confirm(self, title: str, message: str = "") -> bool:
        fields = {"title": _text(title), "message": _text(message)}
        return bool(await self._ask("confirm", fields, "confirmed", bool))

    async def input(self, title: str, default: str = "", *, secret: bool = False) -> str | None:
        fields = present(title=_text(title), placeholder=_text(default) if default else None)
        answer: str | None = await self._ask("input", fields)
        return answer

    def set_draft(self, text: str) -> None:
        self._send("set_editor_text", text=_text(text))

    def set_status(self, key: str, text: str | None) -> None:
        self._show("setStatus", str(key), _text(text) if text else None)

    def set_widget(self, key: str, lines: Sequence[str] | None) -> None:
        rows = list(map(_text, [lines] if isinstance(lines, str) else lines or ()))
        self._show("setWidget", str(key), rows or None)

    def notify(self, message: str, level: str = "warning") -> None:
        self._send("notify", message=_text(message), notifyType=level)

    def hear(self, response: Request) -> None:
        """An answer that does not fit declines the question, and raises `InputError`."""
        self._answers = True
        question = self._open.get(str(response.id))
        if not question or question.answer.done():
            raise InputError("No question with this `id` is open; it was answered or withdrawn")
        value = None
        try:
            if not response.take("cancelled", bool, False):
                given = response.take(question.field, question.kind)
                if question.allowed is not None and given not in question.allowed:
                    raise InputError("`value` is none of the options, so the question is declined")
                value = given
        finally:
            question.answer.set_result(value)

    def dismiss(self, for_good: bool = False) -> None:
        self._closed |= for_good
        for question in self._open.values():
            if not question.answer.done():
                question.answer.set_result(None)

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Every command waits for a session to open, so a client that has never answered a question
        is not waited for without end."""
        for method, key in list(self._shown):  # of the last session's extensions
            self._show(method, key, None)
        self._opening = True
        try:
            yield
        finally:
            self._opening = False

    async def _choose(self, title: str, options: Sequence[str], strict: bool) -> str | None:
        if not (shown := {_text(option): option for option in options}):
            return None
        fields = {"title": _text(title), "options": list(shown)}
        answer = await self._ask("select", fields, allowed=list(shown) if strict else None)
        return shown.get(answer, answer)

    async def _ask(
        self,
        method: str,
        fields: dict[str, Any],
        field: str = "value",
        kind: type = str,
        allowed: Sequence[str] | None = None,
    ) -> Any:
        if self._closed or (self._opening and self._answers is False):
            return None
        timeout = OPENING_TIMEOUT_MS if self._opening and not self._answers else None
        id = self._send(method, **fields, timeout=timeout)
        answer = asyncio.get_running_loop().create_future()
        self._open[id] = _Question(answer, field, kind, allowed)
        self._on_ask()
        try:
            return await asyncio.wait_for(answer, timeout and timeout / 1000)
        except TimeoutError:
            self._answers = bool(self._answers)
            self.notify("A question had no answer in time, so it is declined for now.")
            return None
        finally:
            del self._open[id]

    def _show(self, method: str, key: str, content: object) -> None:
        if content != self._shown.get((method, key)):
            self._shown[method, key] = content
            self._send(method, **dict(zip(_KEY_AND_CONTENT[method], (key, content), strict=True)))

    def _send(self, method: str, **fields: object) -> str:
        id = os.urandom(8).hex()
        self._output.write(present(type="extension_ui_request", id=id, method=method, **fields))
        return id


def _text(given: object) -> str:
    return redacted(str(given))
