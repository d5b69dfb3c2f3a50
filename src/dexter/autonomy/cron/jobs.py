"""A checkout's jobs. They are kept in the agent folder, so that no repository can bring one."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from dexter.autonomy.cron import times
from dexter.system.documents import read_document, update_document
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place
from dexter.system.text import well_formed

VERSION = 1
DEFAULT_ATTEMPTS = 5
Seconds = Annotated[float, Meta(ge=0, lt=200_000_000_000)]
"""Since the epoch."""


class Run(Struct, frozen=True):
    """One that has not ended. Git has its attempts."""

    id: Annotated[str, Meta(pattern=r"^[0-9a-f]+\Z")]
    branch: str
    base: str
    main: str | None


class Ending(Struct, frozen=True, kw_only=True):
    time: Seconds
    passed: bool
    text: str
    branch: str | None = None
    """The one that holds its work, if there is any."""


class Charged(Struct, frozen=True):
    """What counts against a job's cap."""

    tokens: int = 0
    cost: float = 0
    ledger: str = ""
    """With `account`, where more is being spent, or was when the session was killed."""
    account: str = ""


class Job(Struct, frozen=True, kw_only=True, rename="camel"):
    schedule: str
    prompt: str
    check: str
    attempts: Annotated[int, Meta(ge=1)] = DEFAULT_ATTEMPTS
    protect: tuple[str, ...] = ()
    max_cost: float | None = None
    max_tokens: int | None = None
    folder: str = ""
    """From the top of the checkout: empty, or with a last slash."""
    since: Seconds = 0
    """No time up to this one is owed a run."""
    paused: bool = False
    asked: bool = False
    """The user wants a run now, paused or not."""
    run: Run | None = None
    last: Ending | None = None
    charged: Charged = Charged()

    @property
    def active(self) -> bool:
        return self.asked or not self.paused

    @property
    def due(self) -> float:
        """However many times have passed since, they make one run."""
        return 0 if self.asked or self.run else times.after(self.schedule, self.since)


class _File(Struct, frozen=True, rename="camel"):
    last_id: int = 0
    jobs: dict[Annotated[str, Meta(pattern=r"^[0-9]{1,9}\Z")], Job] = {}


class Withdrawn(InputError):
    """There is no such job."""


class Jobs:
    """Its methods raise `InputError` for a file that cannot be read, and leave it as it is."""

    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout
        digest = hashlib.sha256(os.fsencode(checkout)).hexdigest()[:12]
        self.path = Place.CRON.path / f"{digest}.json"

    def all(self) -> dict[str, Job]:
        return self._read().jobs

    def get(self, id: str) -> Job:
        if not (job := self.all().get(id)):
            raise Withdrawn(f"There is no job {id}; /cron lists them.")
        return job

    def add(self, job: Job) -> str:
        """Gives its id, which no other has had."""
        ids = []

        def enter(document: JsonObject) -> None:
            present = self._read()
            ids.append(id := max([present.last_id, *map(int, present.jobs)]) + 1)
            document.update(version=VERSION, checkout=well_formed(str(self.checkout)), lastId=id)
            document.setdefault("jobs", {})[str(id)] = msgspec.to_builtins(job)

        update_document(self.path, enter, VERSION)
        return str(ids[0])

    def change(self, id: str, **changes: Any) -> Job:
        def apply(jobs: JsonObject) -> None:
            jobs[id].update(msgspec.to_builtins(replace(self.get(id), **changes)))

        self._edit(id, apply)
        return self.get(id)

    def remove(self, id: str) -> None:
        self._edit(id, lambda jobs: jobs.pop(id))

    def _edit(self, id: str, edit: Callable[[JsonObject], object]) -> None:
        def if_present(document: JsonObject) -> None:
            self.get(id)
            edit(document["jobs"])

        update_document(self.path, if_present, VERSION)

    def _read(self) -> _File:
        file = read_document(self.path, _File, VERSION)
        for id, job in file.jobs.items():
            try:
                if times.normal(job.schedule) != job.schedule:
                    file.jobs[id] = replace(job, schedule=times.normal(job.schedule))
            except InputError as error:
                raise InputError(f"Job {id} in {self.path}: {error}") from None
        return file
