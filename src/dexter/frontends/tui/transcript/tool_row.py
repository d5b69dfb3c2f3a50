"""One tool call: a line that says what it is, and a little of what came of it."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING

from dexter.agent import events
from dexter.ai.messages import text_of
from dexter.frontends.tool_lines import ToolLines
from dexter.frontends.tui.lines import Line, Span, clip, fold, line, paragraphs
from dexter.frontends.tui.markdown.code import highlighted
from dexter.frontends.tui.transcript.diff import diff_rows
from dexter.frontends.tui.transcript.items import Item, Look
from dexter.runtime.toolbox import SUBAGENT
from dexter.system.jsontext import JsonObject
from dexter.system.units import duration, plural

if TYPE_CHECKING:
    from dexter.frontends.tui.transcript.task_table import TaskTable

OUTPUT_ROWS = 5
DIFF_ROWS = 40
USER_COMMAND_ROWS = 200
TITLE_ROWS = 3
_INDENT = "  "
_SUCCESS = "[exit code 0]"
_SHELLS = ("bash", "bash_output")
_LISTINGS = ("read", "grep", "find", "ls", "tool_search")
"""Their output matters to the model and seldom to the user."""


@dataclass(eq=False)
class ToolRow(Item):
    called: str
    arguments: JsonObject
    words: ToolLines
    result: events.ToolContent | None = None
    """The output so far, or the result."""
    finished: bool = False
    failed: bool = False
    seconds: float = 0
    by_user: bool = False

    def __post_init__(self) -> None:
        self.name, self.asked = self.words.call(self.called, self.arguments)
        self._table: TaskTable | None = None

    def rows(self, look: Look, expanded: bool) -> list[Line]:
        text = text_of(self.result.content).removesuffix(_SUCCESS).rstrip() if self.result else ""
        own = self.words.result(self.name, self.result) if self.finished and self.result else None
        body = self._body(text if own is None else own, own is not None, look, expanded)
        room = look.columns - len(_INDENT)
        fitted = (
            part for row in body for part in (fold(row, room) if expanded else [clip(row, room)])
        )
        listed = own is None and self.name in _LISTINGS and self.finished and not self.failed
        notes = [plural(text.count("\n") + 1, "line")] * (listed and "\n" in text)
        notes += [duration(self.seconds)] * (self.seconds >= 1)
        title = self._title("".join(f" · {note}" for note in notes), look, expanded)
        return [*title, *(Line(((_INDENT, ""), *row.spans)) for row in fitted)]

    def _title(self, notes: str, look: Look, expanded: bool) -> list[Line]:
        mark: Span = ("✗ ", "error") if self.failed else ("✓ ", "success")
        mark = mark if self.finished else (f"{look.spinner} ", "accent")
        name = (
            "$" if self.name == "bash" else self.name,
            "bashMode bold" if self.by_user else "toolTitle bold",
        )
        style = "text" if self.name == "bash" else "accent"
        asked = self.asked if expanded else self.asked[: (TITLE_ROWS + 1) * look.columns]
        first, *rest = asked.strip().split("\n")
        lines = [line(name, (f" {first}", style)), *(line((text, style)) for text in rest)]
        lines[-1] = line(*lines[-1].spans, (notes, "dim"))
        rows = [part for row in lines for part in fold(row, look.columns - len(_INDENT))]
        if not expanded and (len(rows) > TITLE_ROWS or asked != self.asked):
            rows[TITLE_ROWS:] = [line((f"… ({look.expand_key})", "dim"))]
        return [Line(((_INDENT, "") if n else mark, *row.spans)) for n, row in enumerate(rows)]

    def _body(self, text: str, own: bool, look: Look, expanded: bool) -> list[Line]:
        details = self.result.details if self.result else None
        if self.name == SUBAGENT and self.result and details and not own:
            from dexter.frontends.tui.transcript.task_table import TaskTable

            if not self._table or self._table.result is not self.result:
                self._table = TaskTable(self.result)
            if self._table.tasks:
                return self._table.rows(look, look.columns - len(_INDENT), self.finished, expanded)
        usual = not (own or self.failed)
        if usual and isinstance(details, dict) and isinstance(details.get("diff"), str):
            rows = diff_rows(details["diff"], look.columns - len(_INDENT))
            return rows if expanded else _head(rows[:DIFF_ROWS], len(rows), look)
        if (
            usual
            and self.name == "write"
            and isinstance(content := self.arguments.get("content"), str)
        ):
            return self._written(content.rstrip("\n").split("\n"), look, expanded)
        if not text or (usual and self.name in _LISTINGS and not expanded):
            return []
        if self.failed and self.name not in _SHELLS:  # the reason must be readable to its end
            rows = paragraphs(text, "error", look.columns - len(_INDENT))
            return rows if expanded else _head(rows[:OUTPUT_ROWS], len(rows), look)
        texts = text.split("\n")
        most = len(texts) if expanded else USER_COMMAND_ROWS if self.by_user else OUTPUT_ROWS
        most += len(texts) == most + 1  # a note would take as much room
        if self.finished and self.name not in _SHELLS:
            return _head([line((part, "toolOutput")) for part in texts[:most]], len(texts), look)
        rows = [line((part, "toolOutput")) for part in texts[-most:]]
        if self.failed and self.finished:
            rows[-1] = line((texts[-1], "error"))
        return [look.more(len(texts) - most, "earlier line")] * (len(texts) > most) + rows

    def _written(self, texts: list[str], look: Look, expanded: bool) -> list[Line]:
        language = PurePath(str(self.arguments.get("path"))).suffix[1:]
        shown = texts if expanded or len(texts) == OUTPUT_ROWS + 1 else texts[:OUTPUT_ROWS]
        return _head(highlighted(shown, language), len(texts), look)


def _head(shown: list[Line], total: int, look: Look) -> list[Line]:
    return shown + [look.more(total - len(shown))] * (total > len(shown))
