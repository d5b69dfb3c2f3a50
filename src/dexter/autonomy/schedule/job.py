"""What a schedule runs, and how its last run went. Both are files in the repository's state."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from dexter.autonomy.schedule.scheduler import Entry
from dexter.system import jsontext, pids, stored
from dexter.system.documents import refuse_later
from dexter.system.errors import InputError
from dexter.system.files import replace_file
from dexter.system.paths import Place
from dexter.system.text import well_formed

JOB_FILE = "schedule.json"
LOG_FILE = "schedule.log"
RUN_FILE = "schedule-run.json"
STOP_SECONDS = 30
"""The time in which a run that is told to end can save its work."""
SchedulerName = Literal["launchd", "systemd", "cron"]


class Job(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    scheduler: SchedulerName
    every: int
    """In minutes."""
    cwd: str
    arguments: list[str]
    """Those of `dexter keepalive`."""
    environment: dict[str, str]
    """The whole of it, whichever scheduler starts the run."""
    python: str = sys.executable
    files: list[str] = []
    """Those that were written for the scheduler."""

    def __post_init__(self) -> None:
        texts = "".join([self.cwd, *self.arguments, *self.environment.values()])
        if well_formed(texts) != texts:
            raise InputError("The folder, an option or a variable is not UTF-8; change it.")

    @classmethod
    def of(cls, state: Path) -> "Job | None":
        return stored.read(state / JOB_FILE, cls) if (state / JOB_FILE).exists() else None

    def command(self, *words: str) -> list[str]:
        """`-P` keeps a `dexter` folder in the project from being taken for ours."""
        return [self.python, "-P", "-m", "dexter", "keepalive", *words]

    def entry(self, state: Path) -> Entry:
        argv = self.command("scheduled", str(state / JOB_FILE))
        return Entry(state.name, argv, self.every, self.cwd)


class Run(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    pid: int
    birth: str | None
    started: int
    """Epoch milliseconds, as in the files beside it."""
    code: int | None = None
    """None while it runs, and after a kill."""

    @classmethod
    def of(cls, state: Path) -> "Run | None":
        try:
            return stored.read(state / RUN_FILE, cls)
        except InputError:  # also if it is missing
            return None

    @property
    def alive(self) -> bool:
        return self.code is None and self.birth is not None and pids.birth(self.pid) == self.birth


def save(path: Path, record: Job | Run) -> None:
    with suppress(FileNotFoundError):
        refuse_later(path.read_bytes(), path, record.version)
    replace_file(path, msgspec.json.format(jsontext.encode(record)) + b"\n")


def scheduled_states() -> list[Path]:
    """The state folder of each repository that has a schedule."""
    return sorted(path.parent for path in Place.LOOPS.path.glob(f"*/{JOB_FILE}"))
