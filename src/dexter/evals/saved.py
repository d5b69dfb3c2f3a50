"""A run on disk: a copy of its tasks, its plan, and each trial as it ends."""

import os
import re
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from dexter.evals.contestants import Contestant
from dexter.evals.suite import EvalTask, copy_over, read_task
from dexter.evals.trial import Trial
from dexter.guard.ledger import new_ledger_path
from dexter.guard.limits import Limits
from dexter.system import jsontext
from dexter.system.errors import InputError, LaterVersion
from dexter.system.files import PRIVATE_FOLDER
from dexter.system.journal import Journal, read_lines
from dexter.system.locks import try_lock
from dexter.system.paths import Place

EVAL_VERSION = 1
_JOURNAL, _TASKS = "run.jsonl", "tasks"


class _Record(Struct, frozen=True, kw_only=True, tag_field="type"):
    pass


class _Opening(_Record, frozen=True, tag="eval"):
    version: int


class Plan(_Record, frozen=True, kw_only=True, tag="plan"):
    """Each sitting writes one, and the last holds."""

    contestants: list[Contestant]
    tasks: list[str]
    suites: list[str]
    """Where the tasks came from, which stays hidden."""
    repeats: int
    sandbox: bool
    caps: Limits
    share: Limits
    """The caps of one trial."""
    concurrency: int

    @property
    def trials(self) -> int:
        return len(self.contestants) * len(self.tasks) * self.repeats


class _Ended(_Record, frozen=True, tag="trial"):
    trial: Trial


_decoder = msgspec.json.Decoder(_Opening | Plan | _Ended)


class SavedEval:
    """Its holder is the only process that works on it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.id = folder, folder.name.rpartition("_")[2]
        self.ledger_path = Place.LEDGERS.path / f"{folder.name}.jsonl"
        self.plan: Plan
        self.trials: list[Trial] = []
        self._journal = Journal(folder / _JOURNAL)
        if not try_lock(self._journal.fd):
            self._journal.close()
            raise InputError(f"The run {self.id} is under way in another process; wait for it.")

    @classmethod
    def new(cls, plan: Plan, tasks: list[EvalTask]) -> "SavedEval":
        """The tasks are copied, so that a resume has the same ones."""
        Place.EVALS.path.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        folder = Place.EVALS.path.resolve() / new_ledger_path().stem
        for task in tasks:
            copy_over(task.folder, folder / _TASKS / task.name)
        run = cls(folder)
        run._journal.append(_Opening(EVAL_VERSION))
        run.amend(plan)
        return run

    @classmethod
    def resumed(cls, given: str) -> "SavedEval":
        id, folder = given.strip().lower(), Place.EVALS.path.resolve()
        found = list(folder.glob(f"*_{id}/{_JOURNAL}")) if re.fullmatch("[0-9a-f]{8}", id) else []
        if not found:
            raise InputError(f"{folder} has no run {given!r}; give the id that the run printed.")
        run = cls(found[0].parent)
        for line in read_lines(found[0]):
            with suppress(ValueError):  # a torn line, whose trial is run again
                match jsontext.decode(line, _decoder):
                    case _Opening(version) if version != EVAL_VERSION:
                        raise LaterVersion(found[0])
                    case Plan() as plan:
                        run.plan = plan
                    case _Ended(trial):
                        run.trials.append(trial)
                    case _:
                        pass
        if not hasattr(run, "plan"):
            raise InputError(f"{found[0]} is damaged; start the run again.")
        return run

    def tasks(self) -> list[EvalTask]:
        return [read_task(self.folder / _TASKS / name) for name in self.plan.tasks]

    def new_box(self, task: EvalTask, contestant: Contestant) -> Path:
        """A link for people. Harnesses tell the model where it works, so the folder itself names
        neither the task, which may give away the fault, nor the side of the comparison."""
        box = Path("boxes", os.urandom(4).hex())
        name = re.sub(r"[^\w.+-]+", "-", f"{task.name}.{contestant.name}", flags=re.ASCII)
        link = self.folder / "trials" / f"{name[:120]}.{box.name}"
        (self.folder / box).mkdir(parents=True)
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(".." / box)
        return link

    def amend(self, plan: Plan) -> None:
        self.plan = plan
        self._journal.append(plan, durable=True)

    def keep(self, trial: Trial) -> None:
        self.trials.append(trial)
        self._journal.append(_Ended(trial), durable=True)

    def close(self) -> None:
        self._journal.close()
