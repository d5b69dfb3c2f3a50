"""Keeping a model abreast of the goal. News is appended, so that no earlier byte changes."""

from pathlib import Path

from dexter.agent import hooks
from dexter.ai.messages import UserMessage, blocks_of, text_of
from dexter.extensions.goal.store import Store
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.parent import Parent
from dexter.system.errors import InputError
from dexter.system.text import one_line, printable, well_formed

MAX_CHARS = 4000
_OPEN, _CLOSE = "<pinned-goal>\n", "\n</pinned-goal>"
_STATUS, _STATUS_CHARS = "dexter.goal", 40
_NONE = "This project has no goal; pin one with /goal TEXT."


class Pin:
    def __init__(self, api: ExtensionAPI) -> None:
        self._api, self._store = api, Store(api.session.cwd)

    def command(self, text: str) -> str:
        before = self._store.read()
        goal = printable(well_formed(text)).strip()
        if not goal:
            self._show(before)
            return f"The goal: {before}" if before else _NONE
        if len(goal) > MAX_CHARS:
            raise InputError(
                f"A goal holds at most {MAX_CHARS:,} characters; put the rest in a file, and name "
                "that in the goal."
            )
        goal = "" if goal.lower() == "clear" else Parent(self._api.session).mask(goal)
        if not (goal or before):
            return _NONE
        self._store.write(goal)
        self._show(goal)
        done = "pinned for this project's sessions, until /goal clear" if goal else "cleared"
        return f"The goal is {done}." + (f" It was: {before}" if before not in ("", goal) else "")

    def show(self) -> None:
        self._show(self._read())

    def tell(self, hook: hooks.BeforeAgentStart) -> hooks.BeforeAgentStart | None:
        """What the model knows is read from its messages, which holds after any rewind or fork."""
        note, last = self._note()
        known = not note or (note in last and _OPEN not in hook.prompt)  # a file may imitate one
        return None if known else hook.replace(message=_joined(hook.message, note))

    def carry_over(self, hook: hooks.BeforeCompact) -> hooks.BeforeCompact | None:
        note, _ = self._note()
        return hook.replace(message=_joined(hook.message, note)) if note else None

    def _note(self) -> tuple[str, str]:
        """What the model should know, if anything, and the last message that told it of a goal."""
        said = (m for m in reversed(self._api.session.messages) if isinstance(m, UserMessage))
        last = next((text for m in said if _OPEN in (text := text_of(blocks_of(m)))), "")
        self._show(goal := self._read())
        if not (goal or last):
            return "", ""
        words = Path(__file__).with_name("pinned.md" if goal else "cleared.md").read_text("utf-8")
        return f"{_OPEN}{_joined(words.strip(), goal)}{_CLOSE}", last

    def _read(self) -> str:
        try:
            return self._store.read()
        except InputError as error:
            self._api.notify(f"The goal is left out: {error}")
            return ""

    def _show(self, goal: str) -> None:
        self._api.ui.set_status(_STATUS, f"goal: {one_line(goal, _STATUS_CHARS)}" if goal else None)


def _joined(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))
