"""Large pastes, which the editor shows as a short placeholder."""

import re

from dexter.frontends.tui.editor.buffer import PLACEHOLDER

MAX_INLINE_LINES = 10
MAX_INLINE_CHARS = 1000
_COMMAND = re.compile(r"!!?|/[\w:-]+ ")
_RECALLED_FACTOR = 20
"""A recalled or edited prompt stays editable up to this many times the size of an inline paste."""


class Pastes:
    """They are kept until the program ends, since undo and the queue can bring one back."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._placeholders: dict[str, str] = {}
        self._with_mentions: set[str] = set()

    def collapse(self, text: str, leads: bool = False) -> str:
        """The text, or a placeholder if it is large, or if it `leads` the prompt and its several
        lines would be taken for a command."""
        if not _fits(text, 1) or (leads and _line_count(text) > 1 and looks_like_command(text)):
            return self._placeholder(text)
        if "@" in text.lstrip()[1:]:
            self._with_mentions.add(text.strip())
        return text

    def without_mentions(self, typed: str) -> str:
        """An `@` inside pasted text, as in `curl -d @.env`, asks for no attachment."""
        for text in self._with_mentions:
            typed = typed.replace(text, text[0] + re.sub(r"(?<![^\s(])@", "", text[1:]))
        return typed

    def recollapse(self, prompt: str) -> str:
        """The same for a whole prompt, which may hold placeholders already. What makes it a
        command stays in view."""
        if _fits(prompt, _RECALLED_FACTOR):
            return prompt
        lead = found[0] if (found := _COMMAND.match(prompt)) else ""
        return lead + self._placeholder(self.expand(prompt[len(lead) :]))

    def expand(self, text: str) -> str:
        """In one pass, so that a placeholder inside a paste stays text."""
        return PLACEHOLDER.sub(lambda found: self._texts.get(found[0], found[0]), text)

    def _placeholder(self, text: str) -> str:
        if text not in self._placeholders:
            lines = _line_count(text)
            size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
            placeholder = self._placeholders[text] = f"[paste #{len(self._texts) + 1}: {size}]"
            self._texts[placeholder] = text
        return self._placeholders[text]


def looks_like_command(text: str) -> bool:
    """`![` starts a Markdown image."""
    return bool(re.match(r"\s*+(?:!(?!\[)|/[\w:-]++(?!\S))", text))


def _fits(text: str, factor: int) -> bool:
    return len(text) <= MAX_INLINE_CHARS * factor and _line_count(text) <= MAX_INLINE_LINES * factor


def _line_count(text: str) -> int:
    return text.rstrip("\n").count("\n") + 1
