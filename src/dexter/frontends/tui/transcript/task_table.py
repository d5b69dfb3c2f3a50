"""A `subagent` call as a table: a row for each task that there is room for, and a total."""

import time
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from dexter.agent import events
from dexter.frontends.tui.lines import BLANK, Line, Span, clean, clip, line, packed, width, wrap
from dexter.frontends.tui.markdown.stream import render_markdown
from dexter.frontends.tui.transcript.items import Look
from dexter.frontends.tui.transcript.tasks import TaskState, answers_in, tasks_in
from dexter.system.text import one_line
from dexter.system.units import duration, short_count

SUMMARY_ROWS = 8
MAX_LIVE_ROWS, _MIN_LIVE_ROWS = 16, 2
_OTHER_ROWS = 12
"""Of the screen, for the total, the editor, the footer and a little of what came before."""
_GAP = "  "
_MAX_NAME_CELLS = 16
_MIN_TEXT_CELLS = 30
"""Figures give way, from the right, until a task and its activity have this much."""
_TASK_SHARE = 0.45
_MARKS: dict[str, Span] = {
    "queued": ("○", "dim"),
    "done": ("✓", "success"),
    "failed": ("✗", "error"),
}
_STOPPED: Span = "✗", "warning"
_RANKS = {"running": 0, "queued": 2, "done": 3, "aborted": 4}
"""Who gets a row when not all can. A failure ranks 1."""
_COUNTED = ("running", "queued", "done", "failed", "limit", "aborted")


class TaskTable:
    """Of one report. It is drawn many times, as the clocks run on."""

    def __init__(self, result: events.ToolContent) -> None:
        self.result, self.tasks = result, tasks_in(result)
        self._reported = time.monotonic()

    def rows(self, look: Look, cells: int, finished: bool, expanded: bool) -> list[Line]:
        if finished:  # a call that broke off may not have said so of each task
            self.tasks = [t if t.ended else replace(t, status="aborted") for t in self.tasks]
        tasks = self.tasks
        answers = answers_in(self.result, tasks) if finished else [""] * len(tasks)
        live = max(_MIN_LIVE_ROWS, min(MAX_LIVE_ROWS, look.height - _OTHER_ROWS))
        most = len(tasks) if expanded else SUMMARY_ROWS if finished else live
        shown = sorted(range(len(tasks)), key=lambda n: _RANKS.get(tasks[n].status, 1))[:most]
        shown = shown if len(tasks) > most else sorted(shown)
        rows = self._table([(tasks[n], answers[n]) for n in shown], look.spinner, cells)
        hidden = f"{len(tasks) - len(shown)} not shown" * (len(tasks) > most)
        hint = hidden or "answers" * (finished and not expanded)
        rows += self._total(f"{hint} ({look.expand_key})" if hint else "", cells)
        for task, answer in zip(tasks, answers, strict=True) if expanded and finished else ():
            heading = [(f"{task.name}: {task.status}", "accent bold"), (f"  {task.task}", "muted")]
            rows += [BLANK, *wrap(heading, cells), *render_markdown(answer, cells, "toolOutput")]
        return rows

    def _table(
        self, shown: Sequence[tuple[TaskState, str]], spinner: str, cells: int
    ) -> list[Line]:
        name_cells = min(_MAX_NAME_CELLS, max(width(clean(task.name)) for task in self.tasks))
        figures = [self._figures(task) for task, _ in shown]
        # Room is kept for figures that are still to come, so that the columns stay where they are.
        sizes = [max(least, *(len(f[n]) for f in figures)) for n, least in enumerate((3, 4, 7))]
        room = cells - len("✓ ") - name_cells - len(_GAP) - sum(len(_GAP) + n for n in sizes)
        while room < _MIN_TEXT_CELLS and len(sizes) > 1:
            room += len(_GAP) + sizes.pop()
        longest = max(width(clean(task.task)) for task in self.tasks)
        task_cells = min(longest, int(room * _TASK_SHARE)) if room >= _MIN_TEXT_CELLS else 0
        rows = []
        for (task, answer), own in zip(shown, figures, strict=True):
            mark = _MARKS.get(task.status, _STOPPED)
            mark = (spinner, "accent") if task.status == "running" else mark
            asked = task.task, "dim" if task.status == "queued" else "text"
            news = _news(task, answer, room)
            if task_cells:
                texts = [*_cell(asked, task_cells), _GAP]
                texts += _cell(news, room - task_cells - len(_GAP))
            else:
                texts = _cell(asked if task.status == "queued" else news, room)
            name = _cell((task.name, "toolTitle"), name_cells)
            right = "".join(_GAP + text.rjust(n) for text, n in zip(own, sizes, strict=False))
            rows.append(line(mark, " ", *name, _GAP, *texts, (right, "dim")))
        return rows

    def _figures(self, task: TaskState) -> tuple[str, str, str]:
        running = task.status == "running"
        seconds = task.duration_ms / 1000 + (time.monotonic() - self._reported) * running
        took = duration(seconds) if seconds else ""
        return (took, short_count(task.tokens), _cost([task])) if task.tokens else (took, "", "")

    def _total(self, hint: str, cells: int) -> list[Line]:
        counts, tokens = Counter(t.status for t in self.tasks), sum(t.tokens for t in self.tasks)
        parts = [f"{counts[status]} {status}" for status in _COUNTED if counts[status]]
        cost = "cost unknown" if (cost := _cost(self.tasks)) == "unknown" else cost
        parts += [f"{short_count(tokens)} tokens", cost] * bool(tokens)
        spans = [(part, "muted") for part in parts] + [(hint, "dim")] * bool(hint)
        return packed(spans, cells)


def _news(task: TaskState, answer: str, cells: int) -> Span:
    limit = max(cells, 1)
    if task.went_wrong:
        colour = _MARKS.get(task.status, _STOPPED)[1]
        return one_line(f"{task.status}: {task.error or ''}", limit), colour
    usual = {"queued": "queued", "running": "starting"}.get(task.status, task.status)
    return one_line(answer or task.activity or usual, limit), "muted"


def _cell(span: Span, cells: int) -> list[Span | str]:
    fitted = clip(line(span), max(cells, 1))
    return [*fitted.spans, " " * (cells - width(fitted.text))]


def _cost(tasks: Sequence[TaskState]) -> str:
    known = sum(task.cost or 0 for task in tasks)
    text = f"{'~' * any(task.estimated for task in tasks)}${known:.4f}"
    if all(task.cost is not None for task in tasks):
        return text
    return f"{text} + unknown" if known else "unknown"
