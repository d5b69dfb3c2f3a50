"""A list to choose from, filtered by what is typed."""

from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from dexter.frontends.tui.lines import Line, clean, clip, line, width

T = TypeVar("T")
PAGE_ROWS = 10


class Choice(Struct, Generic[T], frozen=True):
    value: T
    label: str
    detail: str = ""


def ranked(choices: Iterable[Choice[T]], query: str) -> list[Choice[T]]:
    """Those that match every word, the best first and otherwise in their order."""
    words = query.lower().split()
    scored = []
    for choice in choices:
        ranks = [rank(word, choice.label.lower(), choice.detail.lower()) for word in words]
        if all(ranks):
            scored.append((sum(ranks), choice))
    return [choice for _, choice in sorted(scored, key=lambda pair: pair[0])]


def starting_with(choices: Iterable[Choice[T]], query: str) -> list[Choice[T]]:
    """Stricter than `ranked`, for which a stray `e` or `s` would be a Yes."""
    return [choice for choice in choices if choice.label.lower().startswith(query.lower())]


def rank(word: str, label: str, detail: str = "") -> int:
    """1 for the best match, more for a worse one, and 0 for none."""
    if word in label:
        name = label.rstrip("/").rpartition("/")[2]
        starts = name.startswith(word) or label.startswith(word)
        return 1 if word in (name, label) else 2 if starts else 3
    if word in detail:
        return 4
    letters = iter(label[:100])
    return 5 if all(letter in letters for letter in word) else 0


class ChoiceList(Generic[T]):
    def __init__(self, choices: Sequence[Choice[T]], selected: int = 0) -> None:
        self.choices, self._selected = choices, selected
        self.actions = {
            "tui.select.up": lambda: self._select((self._selected - 1) % max(1, len(choices))),
            "tui.select.down": lambda: self._select((self._selected + 1) % max(1, len(choices))),
            "tui.select.pageUp": lambda: self._select(self._selected - PAGE_ROWS),
            "tui.select.pageDown": lambda: self._select(self._selected + PAGE_ROWS),
        }

    @property
    def selected(self) -> Choice[T] | None:
        return self.choices[self._selected] if self.choices else None

    def rows(self, columns: int, height: int) -> list[Line]:
        if not self.choices:
            return [line(("  Nothing matches.", "dim"))]
        count = len(self.choices)
        height = max(1, min(PAGE_ROWS, height - (count > min(height, PAGE_ROWS))))
        top = max(0, min(self._selected - height // 2, count - height))
        shown = self.choices[top : top + height]
        labels = [clean(choice.label[: 4 * columns]) for choice in shown]
        details = max(width(clean(choice.detail[:columns])) for choice in shown)
        room = min(max(map(width, labels)), max(columns - 4 - details, columns * 2 // 3))
        rows = []
        for number, (choice, label) in enumerate(zip(shown, labels, strict=True), top):
            on = number == self._selected
            label = clip(line(label), room if details else columns - 2).text
            name = (f"{'›' if on else ' '} {label}", "accent bold" if on else "text")
            detail = (" " * (room + 2 - width(label)) + choice.detail, "muted")
            rows.append(line(name, detail if choice.detail else "", fill="selectedBg" * on))
        return rows + [line((f"  {self._selected + 1} of {count}", "dim"))] * (count > height)

    def _select(self, index: int) -> None:
        self._selected = max(0, min(index, len(self.choices) - 1))
