"""The timeline as rows of text, and what its verbs did, in words."""

import shlex
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dexter.autonomy.timeline.branches import ORIGIN
from dexter.autonomy.timeline.graph import MAX_COMMITS, Node, Timeline
from dexter.frontends.tui.lines import Line, Span, line
from dexter.system.text import listed, one_line
from dexter.system.units import plural

if TYPE_CHECKING:
    from dexter.autonomy.timeline.jumping import Jumped
    from dexter.autonomy.timeline.promoting import Promoted
    from dexter.autonomy.timeline.removing import Loss, Removed

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_STROKES = " ╵╷│╴╯╮┤╶╰╭├─┴┬┼"
"""By the sum of their directions."""
_MARKS = {"stage": "●", "failure": "✗", "commit": "○"}
_MINOR_MARK = "•"
_COLOURS = ("text", "accent", "mdLink", "mdCode", "warning", "success")
_SHORT_CHARS = 8
EMPTY = "There are no commits yet; `dexter build` makes one for each stage."


class Rows:
    """One for each node. Each is made when it is asked for, since a picker shows only a few."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline, nodes = timeline, timeline.nodes
        self.tips: dict[str, list[str]] = {}
        for branch in timeline.branches:
            self.tips.setdefault(branch.commit, []).append(ORIGIN * branch.remote + branch.name)
        places = {node.commit: row for row, node in enumerate(nodes)}
        self._spans: dict[int, tuple[int, int]] = {}
        """For each column, its first row and its last."""
        self._joins: dict[int, set[int]] = {}
        """For a row, the other columns that fork from its node or are merged into it."""
        for row, node in enumerate(nodes):
            self._extend(node.column, row)
            for number, below in enumerate(map(places.__getitem__, node.parents)):
                if (other := nodes[below].column) != node.column:
                    column, at = (other, row) if number else (node.column, below)
                    self._extend(column, at)
                    self._joins.setdefault(at, set()).add(column)
        self._lanes = self._share_lanes()
        self._width = max(self._lanes.values(), default=0) + 1

    def __len__(self) -> int:
        return len(self.timeline.nodes)

    def row(self, number: int) -> Line:
        node, timeline = self.timeline.nodes[number], self.timeline
        names = self.tips.get(node.commit, [])
        labels = [f"HEAD → {name}" if name == timeline.branch else name for name in names]
        labels += ["HEAD"] * (node.commit == timeline.head and not timeline.branch)
        return line(
            *self._graph(number, node),
            (f" {node.commit[:_SHORT_CHARS]} ", "dim"),
            (node.name, "text" if node.kind == "stage" else "dim"),
            (f"  {node.checkpoint}" if node.checkpoint else "", "dim"),
            (f"  ({', '.join(labels)})" if labels else "", f"{_colour(node.column)} bold"),
            (f"  after {plural(node.folded, 'other commit')}" if node.folded else "", "dim"),
        )

    def _extend(self, column: int, row: int) -> None:
        first, last = self._spans.get(column, (row, row))
        self._spans[column] = min(first, row), max(last, row)

    def _share_lanes(self) -> dict[int, int]:
        """A branch has its own. Those that were merged and removed take turns in the rest."""
        lanes = {b.column: b.column for b in self.timeline.branches if b.column is not None}
        ends = dict.fromkeys(lanes, len(self))
        for column, (first, last) in sorted(self._spans.items(), key=lambda item: item[1]):
            if column not in lanes:
                lanes[column] = next((n for n, end in ends.items() if end < first), len(ends))
                ends[lanes[column]] = last
        return lanes

    def _graph(self, row: int, node: Node) -> Iterator[Span]:
        own = self._lanes[node.column]
        joined = {self._lanes[column]: column for column in self._joins.get(row, ())}
        left, right = min([own, *joined]), max([own, *joined])
        passing = {self._lanes[c]: c for c, (a, b) in self._spans.items() if a <= row <= b}
        for lane in range(self._width):
            across = joined.get(right if lane >= own else left, node.column)
            first, last = self._spans[passing[lane]] if lane in passing else (row, row)
            upright = _UP * (first < row) | _DOWN * (row < last)
            level = _LEFT * (left < lane <= right) | _RIGHT * (left <= lane < right)
            if lane == own:
                failed = node.kind == "failure"
                yield (
                    _MARKS.get(node.kind, _MINOR_MARK),
                    "error" if failed else _colour(node.column),
                )
            elif upright and lane not in joined:  # a line that only crosses passes behind
                yield _STROKES[upright], _colour(passing[lane])
            else:
                yield _STROKES[upright | level], _colour(passing.get(lane, across))
            yield "─" if level & _RIGHT else " ", _colour(across)


def plain(timeline: Timeline) -> str:
    rows = Rows(timeline)
    older = [f"Only the newest {MAX_COMMITS:,} commits were read."] * timeline.truncated
    return "\n".join([*(rows.row(n).text for n in range(len(rows))), *older]) or EMPTY


def when(node: Node) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(node.time))
    except (OverflowError, OSError, ValueError):  # a commit can claim any date
        return "no date"


def of_jump(jumped: "Jumped") -> str:
    new = "the new branch " * jumped.forked
    more = "\nTo go on from here: dexter build" * (jumped.forked and jumped.in_a_build)
    return f"Now on {new}{one_line(jumped.branch)}, at {jumped.name}.{more}"


def of_loss(loss: "Loss") -> str:
    rest = len(loss.steps) - len(named := loss.named)
    lines = [step.name for step in named] + [f"and {plural(rest, 'smaller step')}"] * bool(rest)
    return "\n  ".join([f"Only {one_line(loss.branch)} has:", *lines])


def of_removal(removed: "Removed") -> str:
    moved = f" The checkout is now on {one_line(removed.now_on)}." if removed.now_on else ""
    name = one_line(removed.branch)
    back = shlex.join(["git", "branch", name, removed.ref])
    return f"Removed {name}.{moved}\nTo get it back: {back}"


def of_promotion(promoted: "Promoted", current: str | None) -> str:
    branch, into = one_line(promoted.branch), one_line(promoted.into)
    if not promoted.commit:
        return f"{into} has all of {branch} already."
    lines = [f"Promoted {branch}: {into} is now at {promoted.commit[:_SHORT_CHARS]}."]
    lines += (f"`{one_line(command)}` passes on it." for command in promoted.passed)
    if files := promoted.resolved:
        lines.append(f"An agent resolved the conflicts in {listed(files, len(files))}.")
    if current != promoted.into:
        lines.append(f"To go there: dexter timeline jump {shlex.quote(into)}")
    return "\n".join(lines)


def _colour(column: int) -> str:
    return _COLOURS[column and 1 + (column - 1) % (len(_COLOURS) - 1)]
