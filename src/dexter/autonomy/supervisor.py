"""What every loop does the same way: attempts, their checks and their records."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.result import Result
from dexter.autonomy import records
from dexter.autonomy.agents import Agents, Brief
from dexter.autonomy.budget import Budget
from dexter.autonomy.checks import Checks
from dexter.autonomy.failure import Failure
from dexter.autonomy.records import Record
from dexter.autonomy.run_state import RunState
from dexter.autonomy.status_log import StatusLog
from dexter.autonomy.trail.activity import recorded
from dexter.autonomy.voice import Voice
from dexter.autonomy.workspace import Work, Workspace
from dexter.system import trees
from dexter.system.paths import PROJECT_DIR
from dexter.system.text import listed, one_line, well_formed

E = TypeVar("E")
_RESTORED_NAMES = 20


class Attempt(Struct, frozen=True):
    """Nothing of it counts until it is recorded."""

    result: Result
    work: Work
    failure: Failure | None = None
    share_spent: bool = False
    """No other attempt at its item can be paid for."""
    changed: tuple[str, ...] = ()
    restored: tuple[str, ...] = ()
    """The protected files that it had changed."""


class Supervisor(Struct, frozen=True, kw_only=True):
    loop: str
    run: str
    workspace: Workspace
    folder: str
    """Where agents and commands work, from the top of the checkout: empty, or with a last slash."""
    variables: dict[str, str | None]
    agents: Agents
    checks: Checks
    budget: Budget
    run_state: RunState
    status_log: StatusLog
    voice: Voice

    @property
    def cwd(self) -> Path:
        return self.workspace.top / self.folder

    async def attempt(
        self, brief: Brief, also: Callable[[Result], Iterable[str]] = lambda result: ()
    ) -> Attempt:
        """One fresh agent. `also` names files that are work even if git ignores them. Pass the
        outcome through `protected` before anything else."""
        await self.workspace.begin()
        self.workspace.checking = False
        ended = await self.agents.run(brief, str(self.cwd), self.variables)
        work = await self.workspace.collect(also(ended.result))
        if isinstance(work, str):
            return Attempt(ended.result, self.workspace.unchanged, Failure(work), ended.share_spent)
        return Attempt(ended.result, work, ended.failure, ended.share_spent)

    def protects(self, path: str) -> bool:
        """From every agent of every loop."""
        terms, outside = self.checks.terms, not path.startswith(self.folder)
        ours = PROJECT_DIR in path.split("/")[:-1]
        return ours or terms.protects(path) or (outside and not terms.frees(path))

    async def protected(self, attempt: Attempt, kept: Callable[[str], bool]) -> Attempt:
        """With the files that are to be `kept` put back as they were before it."""
        git, work = self.workspace.git, attempt.work
        before = await trees.differences(git, self.workspace.tree, work.tree)
        back = {path: entry for path, entry in before.items() if kept(path)}
        names = [*back, *self.workspace.restored]
        self.workspace.restored.clear()
        if names:
            self.voice.tell(f"Restored {listed(names)}, which the agent may not change.")
        if back:
            # Its own commits hold the change, so they stay out of the branch.
            work = Work(await trees.edited(git, work.tree, back), self.workspace.tip)
        restored = tuple(map(well_formed, dict.fromkeys([*attempt.restored, *names])))
        changed = tuple(path for path in before if path not in back)
        return replace(attempt, work=work, changed=changed, restored=restored[:_RESTORED_NAMES])

    async def hooked(
        self, attempt: Attempt, kept: Callable[[str], bool], since: str | None = None
    ) -> Attempt:
        """After git's pre-commit hook, which sees all changes `since` a commit, or the last."""
        work, rejection = await self.checks.commit_hook(attempt.work, since or self.workspace.tip)
        if work != attempt.work:
            attempt = await self.protected(replace(attempt, work=work), kept)
        return replace(attempt, failure=attempt.failure or rejection)

    async def record(self, subject: str, event: E, work: Work, marker: str = "") -> Record[E]:
        """Commit the work with the event. All else in the checkout is saved to a ref."""
        message = records.message(subject, self.loop, self.run, event, marker, work.agent_commits)
        before = self.workspace.tip
        try:
            await self.workspace.land(work, message)
        finally:
            if self.workspace.tip != before:  # from then on it counts, even if we are interrupted
                recorded(self.workspace.tip, one_line(subject))
        self.budget.count()
        return Record(self.workspace.tip, self.run, event, work.agent_commits)
