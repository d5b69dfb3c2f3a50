"""Follows a session's calls, and notices when a change has made a failing command pass."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from dexter.extensions.learning import evidence
from dexter.extensions.learning.changes import Change, Step, edits_of, net, only_reads, steps_of
from dexter.extensions.learning.runs import Run, read_run
from dexter.extensions.learning.signature import Symptom, symptom
from dexter.system.jsontext import JsonObject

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
    before: str = ""
    """The text that a `write` has replaced."""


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

    @property
    def waiting(self) -> bool:
        """Whether a failure may yet be healed."""
        return bool(self._open)

    def observe(self, call: Call) -> Failed | Healed | None:
        self._calls += 1
        self._open = [
            episode
            for episode in self._open
            if self._calls - episode.call <= WINDOW_CALLS
            and call.seconds - episode.seconds <= WINDOW_SECONDS
            and len(episode.changes) <= MAX_CHANGES
        ]
        if call.name in ("edit", "write") and self._open and not call.is_error:
            self._note(edits_of(call.name, call.arguments, call.before, self._cwd, self._root))
        if call.name != "bash":
            return None
        run = read_run(str(call.arguments.get("command")), call.text, call.is_error)
        if call.arguments.get("background") in (True, "true"):  # such as a server that was missing
            self._note([Step(run.command)] if run.passed else [])
            return None
        return self._ran(run, call.seconds) if run.failed or (run.passed and self._open) else None

    def _ran(self, run: Run, seconds: float) -> Failed | Healed | None:
        done = run.statements if run.passed else run.statements[:-1]
        steps = list(steps_of(done, self._cwd, self._root)) if self._open else []
        episode = next((e for e in self._open if _repeats(run, e.first, steps)), None)
        self._note(steps)
        if run.failed:
            return self._failed(run, episode, seconds)
        if not episode:
            return None
        self._open.remove(episode)
        changes = _causes(episode.changes, episode.first) or _causes(episode.recent, episode.latest)
        if (
            not _causes(episode.recent, episode.latest)
            or any(evidence.evades(change, episode.first) for change in net(episode.changes))
            or evidence.fewer_tests(episode.first, run)
        ):
            return None
        return Healed(episode.first.command, episode.symptom, changes)

    def _failed(self, run: Run, episode: _Episode | None, seconds: float) -> Failed | None:
        seen = symptom(run.command, run.output, self._root)
        if not episode:
            if only_reads(run.command, self._cwd):
                return None
            self._open.append(_Episode(run, seen, run, self._calls, seconds))
            return Failed(run.command, seen)
        same = seen == symptom(run.command, episode.latest.output, self._root)
        despite = _causes(episode.recent, run) if same else ()
        episode.latest, episode.call, episode.seconds = run, self._calls, seconds
        episode.recent = []
        return Failed(episode.first.command, seen, despite)

    def _note(self, changes: Iterable[Change]) -> None:
        for change in changes:
            for episode in self._open:
                if not (isinstance(change, Step) and change.command in episode.first.statements):
                    episode.changes.append(change)
                    episode.recent.append(change)


def _repeats(run: Run, first: Run, steps: list[Step]) -> bool:
    """It is the same command, even with a change in front, as in `pip install x && pytest`."""
    added = {step.command for step in steps}.difference(first.statements)
    return tuple(part for part in run.statements if part not in added) == first.statements


def _causes(changes: list[Change], failure: Run) -> tuple[Change, ...]:
    return tuple(change for change in net(changes) if evidence.counts(change, failure))
