"""Two columns of names and what they mean."""

from collections.abc import Sequence

from dexter.frontends.tui.lines import Line, clean, width, wrap
from dexter.frontends.tui.transcript.items import Drawn


def listing(pairs: Sequence[tuple[str, str]]) -> Drawn:
    names = [clean(name) for name, _ in pairs]
    room = max(map(width, names)) + 2

    def draw(columns: int) -> list[Line]:
        gap = room if room <= columns // 2 else 0
        padded = (name + " " * max(2, gap - width(name)) for name in names)
        return [
            row
            for name, (_, text) in zip(padded, pairs, strict=True)
            for row in wrap(
                [(text, "text")], columns, [(name, "accent")], [(" " * width(name), "")]
            )
        ]

    return Drawn(draw)
