"""Following a run from another process, which reads only what its file has gained."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from dexter.agent.result import Result
from dexter.guard.limits import Limits
from dexter.guard.spend import Spend
from dexter.swarm.fanout.saved import RUN_VERSION, Opening, Outcome, Sitting, Tasks, Working, parsed
from dexter.system.locks import is_held
from dexter.system.text import one_line

_ANSWER_CHARS = 400


class Onlooker:
    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.stem.rpartition("_")[2]
        self.titles: list[str] = []
        self.results: dict[int, Result] = {}
        """By task number, with only the start of each answer. A resume keeps the done ones."""
        self.transcripts: dict[int, Path] = {}
        """By task number, from when it starts."""
        self.cwd: str | None = None
        self.caps = Limits()
        self.spent_above = Spend()
        """As `SavedRun` has it."""
        self._sitting: Sitting | None = None
        self._known, self._offset = True, 0

    @property
    def readable(self) -> bool:
        return self._known and bool(self.titles and self._sitting)

    @property
    def running(self) -> bool:
        """Ask only once it is `readable`, since by then its starter has the lock."""
        return is_held(self.path)

    def catch_up(self) -> None:
        """Raises `OSError`, or `ValueError` if its terms are damaged."""
        with self.path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._enter(parsed(line.strip(b"\0")))
                self._offset += len(line)

    def _enter(self, record: object) -> None:
        match record:
            case Opening(version):
                self._known = version == RUN_VERSION
            case Tasks(entries):
                self.titles = [one_line(entry.task) for entry in entries]
            case Sitting(options):
                self.caps = msgspec.convert(options.get("limits", {}), Limits)
                self._sitting, self.cwd = record, msgspec.convert(options.get("cwd"), str | None)
                self.results = {n: r for n, r in self.results.items() if r.status == "done"}
            case Working(number, transcript):
                self.transcripts[number] = transcript
            case Outcome(number, result) if 0 < number <= len(self.titles):
                if self._sitting and self._sitting.handed_over:
                    before = self.results.get(number)  # a stopped task's result comes twice
                    self.spent_above += result.usage - (before.usage if before else Spend())
                answer = one_line(result.answer, _ANSWER_CHARS)
                self.results[number] = replace(result, answer=answer, output=None)
            case _:
                pass
