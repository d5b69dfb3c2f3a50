"""Thinking that a server leaves in the text of a reply."""

from typing import Literal

from dexter.ai.reply import Kind

_THINK_OPEN, _THINK_CLOSE = "<think>", "</think>"


class ThinkTags:
    """Tells a leading `<think>…</think>` from the answer, wherever the chunks were cut."""

    def __init__(self) -> None:
        self._state: Literal["start", "inside", "after", "text"] = "start"
        self._held = ""

    def split(self, piece: str) -> list[tuple[Kind, str]]:
        text, self._held = self._held + piece, ""
        found: list[tuple[Kind, str]] = []
        if self._state == "start":
            lead = text.lstrip()
            if lead.startswith(_THINK_OPEN):
                self._state, text = "inside", lead.removeprefix(_THINK_OPEN)
            elif _THINK_OPEN.startswith(lead):
                self._held, text = text, ""
            else:
                self._state = "text"
        if self._state == "inside":
            thought, closed, text = text.partition(_THINK_CLOSE)
            cut = thought.rfind("<")
            if closed:
                self._state = "after"
            elif cut >= 0 and _THINK_CLOSE.startswith(thought[cut:]):
                thought, self._held = thought[:cut], thought[cut:]
            found.append(("thinking", thought))
        if self._state == "after" and (text := text.lstrip()):
            self._state = "text"
        found.append(("text", text))
        return [(kind, said) for kind, said in found if said]

    def flush(self) -> list[tuple[Kind, str]]:
        kind: Kind = "thinking" if self._state == "inside" else "text"
        return [(kind, self._held)] if self._held.strip() else []
