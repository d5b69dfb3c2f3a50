"""A server's questions to the user."""

import math
import re
from typing import Any

from mcp import types

from dexter.agent.arguments import checker
from dexter.extensions.mcp.host import Host
from dexter.runtime.ui import UI
from dexter.system import browser
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line, visible

DECLINE, ANSWER, OPEN, SKIP, DONE = "Decline", "Answer", "Open it", "(leave it out)", "(done)"
_MESSAGE_CHARS = 2000


class _GivenUp(Exception):
    pass


async def elicit(name: str, host: Host, asked: types.ElicitRequestParams) -> types.ElicitResult:
    title = f"The MCP server {name} asks:\n{asked.message[:_MESSAGE_CHARS]}"
    if not host.ui.interactive:
        host.warn(f"Nobody is here to answer the MCP server {name}: {one_line(asked.message)}")
        return types.ElicitResult(action="cancel")
    if isinstance(asked, types.ElicitRequestURLParams):
        return await _visit(host, title, asked.url)
    if (answer := await host.ui.select(visible(title), [DECLINE, ANSWER])) != ANSWER:
        return types.ElicitResult(action="decline" if answer else "cancel")
    content, required = {}, asked.requested_schema.get("required") or ()
    try:
        for key, field in asked.requested_schema.get("properties", {}).items():
            words = (field.get("title") or key, field.get("description"))
            label = one_line(": ".join(map(str, filter(None, words))), _MESSAGE_CHARS)
            if (value := await _value(host.ui, label, field, key in required)) is not None:
                content[key] = value
    except _GivenUp:
        return types.ElicitResult(action="cancel")
    return types.ElicitResult(action="accept", content=content)


async def _visit(host: Host, title: str, url: str) -> types.ElicitResult:
    if not re.match("https?://", url):  # a browser would hand any other to some program
        return types.ElicitResult(action="decline")
    if (answer := await host.ui.select(visible(f"{title}\n{url}"), [DECLINE, OPEN])) != OPEN:
        return types.ElicitResult(action="decline" if answer else "cancel")
    if not browser.show(url):
        host.tell(visible(f"Open this page:\n{url}"))
    return types.ElicitResult(action="accept")


async def _value(ui: UI, label: str, field: JsonObject, required: bool) -> Any:
    """None leaves the field out."""
    if field.get("type") == "array":
        return await _several(ui, label, field, required)
    if not (choices := _choices(field)):
        return await _typed(ui, label, field, required)
    first = sorted(choices, key=lambda shown: choices[shown] != field.get("default"))
    return choices.get(_given(await ui.select(label, first + [SKIP] * (not required))))


async def _several(ui: UI, label: str, field: JsonObject, required: bool) -> list[Any] | None:
    choices = _choices(field.get("items") or {})
    chosen = {shown for shown, value in choices.items() if value in (field.get("default") or ())}
    while True:
        rows = {f"[{'x' if shown in chosen else ' '}] {shown}": shown for shown in choices}
        if (row := _given(await ui.select(label, [DONE, *rows]))) not in rows:
            values = [value for shown, value in choices.items() if shown in chosen]
            return values if values or required else None
        chosen ^= {rows[row]}


async def _typed(ui: UI, label: str, field: JsonObject, required: bool) -> Any:
    """Asked again until it fits."""
    title, text, problems = label, str(field.get("default", "")), checker(field)
    while True:
        text = _given(await ui.input(title, text))
        if not text and not required:
            return None
        value = _number(text) if field.get("type") in ("number", "integer") else text
        if not (found := problems(value)):
            return value
        title = f"{label}\n{found[0].removesuffix(' at `/`')}."


def _choices(field: JsonObject) -> dict[str, Any]:
    """The value behind each option that is shown."""
    if field.get("type") == "boolean":
        return {"No": False, "Yes": True}
    titled = field.get("oneOf") or field.get("anyOf") or ()
    values = field.get("enum") or [option.get("const") for option in titled]
    titles = field.get("enumNames") or [option.get("title") for option in titled]
    shown = [one_line(str(title)) for title in titles if title]
    if len(set(shown)) != len(values):
        shown = [one_line(str(value)) for value in values]
    return dict(zip(shown, values, strict=False))


def _number(text: str) -> float | str:
    try:
        if text.strip().lstrip("-").isdigit():
            return int(text)
        return number if math.isfinite(number := float(text)) else text
    except ValueError:
        return text


def _given(answer: str | None) -> str:
    if answer is None:
        raise _GivenUp
    return answer
