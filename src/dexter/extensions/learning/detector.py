"""Follows a session's calls, and notices when a change has made a failing command pass."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from dexter.agent.tool import ToolError
from dexter.extensions.learning.changes import Change, Intent, Step, only_reads
from dexter.extensions.learning.evidence import causes, evaded, fewer_tests
from dexter.extensions.learning.runs import Run, read_run, statements_of
from dexter.extensions.learning.signature import Symptom, symptom
from dexter.system.jsontext import JsonObject
from dexter.tools.workspace import resolve

WINDOW_CALLS = 30
WINDOW_SECONDS = 3600
"""Both count from the command's latest failure."""
MAX_CHANGES = 200
"""After more, nobody can say which one helped."""


class Call(Struct, frozen=True):
    name: str
    arguments: JsonObject
    text: str
    is_error: bool
    seconds: float
    """When it ended, on any clock."""


class Failed(Struct, frozen=True):
    command: str
    symptom: Symptom
    despite: tuple[Change, ...] = ()
    """What was changed since it last failed in this same way."""


class Healed(Struct, frozen=True):
    command: str
    symptom: Symptom
    changes: tuple[Change, ...]


class _Episode(Struct):
    """From a command's first failure to its pass."""

    first: Run
    symptom: Symptom
    latest: Run
    call: int
    seconds: float
    changes: list[Change] = []
    recent: list[Change] = []
    """Those since the latest failure."""


class Detector:
    def __init__(self, cwd: Path, root: Path) -> None:
        self._cwd, self._root, self._calls = cwd, root, 0
        self._open: list[_Episode] = []
        self._intent = Intent(root)

    def prepare(self, name: str, arguments: JsonObject) -> None:
        """Before a call. It does nothing unless a failure is waiting for its heal."""
        if not self._open or name not in ("bash", "edit", "write"):
            return
        self._intent = Intent(self._root)
        if name == "bash":
            self._intent.add_statements(statements_of(str(arguments.get("command"))), self._cwd)
        else:
            with suppress(ToolError, OSError, ValueError):  # the tool will refuse it too
                path = resolve(self._cwd, str(arguments.get("path")), may_be_new=name == "write")
                self._intent.add_file(path)

    def observe(self, call: Call) -> Failed | Healed | None:
        self._calls += 1
        self._open = [
            episode
            for episode in self._open
            if self._calls - episode.call <= WINDOW_CALLS
            and call.seconds - episode.seconds <= WINDOW_SECONDS
            and len(episode.changes) <= MAX_CHANGES
        ]
        if call.name not in ("bash", "edit", "write"):
            return None
        intent, self._intent = self._intent, Intent(self._root)
        self._note(intent.edits())
        if call.name != "bash":
            return None
        run = read_run(str(call.arguments.get("command")), call.text, call.is_error)
        if call.arguments.get("background") in (True, "true"):  # such as a server that was missing
            self._note([Step(run.command)] if run.passed else [])
            return None
        done = run.statements if run.passed else run.statements[:-1] if run.failed else ()
        self._note(step for step in intent.steps if step.command in done)
        episode = next((e for e in self._open if _repeats(run, e.first, intent)), None)
        if run.failed:
            return self._failed(run, episode, call.seconds)
        return self._passed(run, episode) if episode and run.passed else None

    def _passed(self, run: Run, episode: _Episode) -> Healed | None:
        self._open.remove(episode)
        first, changes = episode.first, causes(episode.changes, episode.first)
        if not (changes and causes(episode.recent, episode.latest)):
            return None
        if evaded(episode.changes, first) or fewer_tests(first, run):
            return None
        return Healed(first.command, episode.symptom, changes)

    def _failed(self, run: Run, episode: _Episode | None, seconds: float) -> Failed | None:
        seen = symptom(run.command, run.output, self._root)
        if not episode:
            if only_reads(run.command, self._cwd):
                return None
            self._open.append(_Episode(run, seen, run, self._calls, seconds))
            return Failed(run.command, seen)
        same = seen == symptom(run.command, episode.latest.output, self._root)
        despite = causes(episode.recent, run) if same else ()
        episode.latest, episode.call, episode.seconds = run, self._calls, seconds
        episode.recent = []
        return Failed(episode.first.command, seen, despite)

    def _note(self, changes: Iterable[Change]) -> None:
        for change in changes:
            for episode in self._open:
                if not change.command or change.command not in episode.first.statements:
                    episode.changes.append(change)
                    episode.recent.append(change)


def _repeats(run: Run, first: Run, intent: Intent) -> bool:
    """It is the same command, even with a change in front, as in `pip install x && pytest`, or
    with more behind it that only its success lets run."""
    added = intent.statements.difference(first.statements)
    parts = tuple(part for part in run.statements if part not in added)
    return (
        parts[: len(first.statements)] if run.passed and run.chained else parts
    ) == first.statements
