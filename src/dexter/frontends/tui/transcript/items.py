"""The parts of a transcript, other than tool calls."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from dexter.agent import skill_text
from dexter.ai.messages import Image, UserMessage, blocks_of
from dexter.frontends.tui.lines import Line, clip, line, paragraphs, wrap
from dexter.frontends.tui.markdown.stream import MarkdownStream, render_markdown
from dexter.runtime.attachments import typed_part
from dexter.system.units import duration, plural

MAX_USER_ROWS = 20
_THINKING = "thinkingText italic"


@dataclass
class Look:
    """How items are shown just now."""

    columns: int = 80
    height: int = 24
    fold_thinking: bool = False
    expand_key: str = ""
    spinner: str = "●"

    def more(self, count: int, what: str = "more line") -> Line:
        return line((f"… {plural(count, what)} ({self.expand_key})", "dim"))


class Item:
    finished = True

    def rows(self, look: Look, expanded: bool) -> list[Line]:
        """All of it, as it is now."""
        return []

    def advance(self, look: Look) -> tuple[list[Line], list[Line]]:
        """The rows that can now be printed for good, and those that are still live."""
        rows = self.rows(look, expanded=False)
        return (rows, []) if self.finished else ([], rows)


@dataclass(eq=False)
class Note(Item):
    """Dexter's own words, which the model does not see."""

    text: str
    style: str = "muted"

    def rows(self, look: Look, expanded: bool) -> list[Line]:
        return paragraphs(self.text, self.style, look.columns)


@dataclass(eq=False)
class Drawn(Item):
    """Rows that a command lays out itself."""

    draw: Callable[[int], list[Line]]

    def rows(self, look: Look, expanded: bool) -> list[Line]:
        return self.draw(look.columns)


@dataclass(eq=False)
class Folded(Item):
    """One line that stands for a longer text."""

    title: str
    text: str

    def rows(self, look: Look, expanded: bool) -> list[Line]:
        hint = f" ({look.expand_key})" * (bool(self.text) and not expanded)
        title = wrap([(self.title, "customMessageLabel"), (hint, "dim")], look.columns)
        return title + (render_markdown(self.text, look.columns, "muted") if expanded else [])


@dataclass(eq=False)
class Said(Item):
    """A message of the user's."""

    message: UserMessage

    def rows(self, look: Look, expanded: bool) -> list[Line]:
        paths, text = typed_part(self.message)
        text = text if expanded else skill_text.folded(text)
        images = ["an image" for block in blocks_of(self.message) if isinstance(block, Image)]
        names = [path.rpartition("/")[2] for path in paths] or images
        parts = text.split("\n")
        shown = (
            parts
            if expanded
            else [p[: MAX_USER_ROWS * look.columns] for p in parts[:MAX_USER_ROWS]]
        )
        spans = [[(part, "userMessageText")] for part in shown]
        spans += [[(f"Attached: {', '.join(names)}", "muted")]] * bool(names)
        mark, indent = [("› ", "accent bold")], [("  ", "")]
        rows = [
            row
            for number, part in enumerate(spans)
            for row in wrap(part, look.columns, indent if number else mark, indent, "userMessageBg")
        ]
        if not expanded and (len(rows) > MAX_USER_ROWS + bool(names) or shown != parts):
            size = plural(len(parts), "line") if len(parts) > 1 else plural(len(text), "character")
            note = line((f"  … {size} in all ({look.expand_key})", "dim"))
            return [*rows[:MAX_USER_ROWS], clip(note, look.columns)]
        return rows


@dataclass(eq=False)
class Prose(Item):
    """The model's answer or its thinking, which may still be arriving."""

    thinking: bool
    finished: bool = False
    pieces: list[str] = field(default_factory=list)
    _started: float = field(default_factory=time.monotonic)
    _seconds: float = 0

    def __post_init__(self) -> None:
        self.style = _THINKING if self.thinking else "text"
        self._stream = MarkdownStream(self.style)

    def add(self, text: str) -> None:
        self.pieces.append(text)
        self._stream.feed(text)

    def finish(self) -> None:
        self.finished, self._seconds = True, time.monotonic() - self._started
        self.pieces = ["".join(self.pieces)]

    def rows(self, look: Look, expanded: bool) -> list[Line]:
        return render_markdown("".join(self.pieces), look.columns, self.style)

    def advance(self, look: Look) -> tuple[list[Line], list[Line]]:
        if not (self.thinking and look.fold_thinking):
            return self._stream.render(look.columns, self.finished)
        if not (self.finished and "".join(self.pieces).strip()):
            return [], []
        took = f" for {duration(self._seconds)}" * (self._seconds >= 1)
        title = [(f"Thought{took}", _THINKING), (f" ({look.expand_key})", "dim")]
        return wrap(title, look.columns), []
