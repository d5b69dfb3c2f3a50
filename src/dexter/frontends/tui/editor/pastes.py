"""Large pastes, which the editor shows as a short placeholder."""

from dexter.frontends.tui.editor.buffer import PLACEHOLDER

MAX_INLINE_LINES = 10
MAX_INLINE_CHARS = 1000


class Pastes:
    """They are kept until the program ends, since undo and the queue can bring one back."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._placeholders: dict[str, str] = {}

    def collapse(self, text: str, factor: int = 1) -> str:
        """The text, or a placeholder if it is more than `factor` times the size kept inline."""
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= MAX_INLINE_LINES * factor and len(text) <= MAX_INLINE_CHARS * factor:
            return text
        if text not in self._placeholders:
            size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
            placeholder = self._placeholders[text] = f"[paste #{len(self._texts) + 1}: {size}]"
            self._texts[placeholder] = text
        return self._placeholders[text]

    def expand(self, text: str) -> str:
        """In one pass, so that a placeholder inside a paste stays text."""
        return PLACEHOLDER.sub(lambda found: self._texts.get(found[0], found[0]), text)
