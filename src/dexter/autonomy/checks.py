"""Running checks on a committed tree. Only these can pass work."""

import re
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from dexter.autonomy import junit
from dexter.autonomy.checkout import covered
from dexter.autonomy.commands import Commands, Outcome
from dexter.autonomy.failure import Failure
from dexter.autonomy.junit import Tally
from dexter.autonomy.shelf import Shelf, may_stay
from dexter.autonomy.terms import Terms
from dexter.autonomy.voice import Voice
from dexter.autonomy.workspace import Work, Workspace
from dexter.system import trees
from dexter.system.errors import InputError
from dexter.system.git_command import Git
from dexter.system.text import listed

_NAMES_DEPENDENCIES = re.compile(
    r"(^|/)(package\.json|pyproject\.toml|setup\.(py|cfg)|requirements[^/]*\.txt|Gemfile|go\.mod"
    r"|Cargo\.toml|composer\.json|[^/]*[.-]lock(\.\w+)?)$"
)


class Checks:
    def __init__(self, workspace: Workspace, commands: Commands, voice: Voice) -> None:
        self._workspace, self._commands, self._voice = workspace, commands, voice
        self._shelf = Shelf(workspace.top, workspace.checkout.git_folder)
        workspace.guarded = self._protected_and_ignored
        self.terms = Terms()
        self.flaky: list[str] = []
        """The commands that failed and then passed. Whoever reports them empties it."""
        self._set_up_for: tuple[str, str] | None = None
        """The command, and the tree."""
        self._hidden: list[str] = []

    async def settle(self, terms: Terms, work: Work, *, new_project: bool) -> Terms:
        """Try them out, and add what that shows. Raises `InputError` if the check cannot run."""
        sources = filter(None, (terms.check, terms.quick_check))
        scripts = (path for source in sources for path in self.scripts(source))
        terms = replace(terms, scripts=tuple(dict.fromkeys(scripts)), red=False, baseline=None)
        self.terms = terms
        if (failure := await self.set_up(work)) and not new_project:
            last = failure.detail.strip().rpartition("\n")[2]
            raise InputError(f"{failure.cause} ({last or 'no output'}); correct it.")
        if not terms.check:
            return terms
        outcome, tally = await self._with_report(terms.check, work)
        if outcome.code != 0 and not new_project:
            if why := self.obstacle(outcome):
                raise InputError(f"The check `{terms.check}` cannot run, since {why}; correct it.")
            outcome, tally = await self._with_report(terms.check, work)
            self._note_flaky(terms.check, outcome.code == 0)
        if outcome.code != 0:
            known = tally if tally and tally.failing else None
            self.terms = replace(terms, red=True, baseline=known)
        return self.terms

    async def baseline_at(self, start: Work) -> Terms:
        """For terms that were settled midway. What agents have broken since `start` is not
        a failure that was there before them."""
        if check := self.terms.check:
            outcome, tally = await self._with_report(check, start, experiment=True)
            red = outcome.code != 0
            known = tally if red and tally and tally.failing else None
            self.terms = replace(self.terms, red=red, baseline=known)
        return self.terms

    def obstacle(self, outcome: Outcome) -> str | None:
        """Why a command that failed did not get as far as to test anything."""
        scripts = self._commands.scripts(outcome.command) if outcome.code != 0 else []
        return next((f"there is no {p}" for p in scripts if not p.exists()), outcome.obstacle)

    def scripts(self, source: str) -> list[str]:
        """The project's existing files that it executes."""
        top = self._workspace.top
        inside = (
            p for p in self._commands.scripts(source) if p.is_relative_to(top) and p.is_file()
        )
        return [name for path in inside if not may_stay(name := str(path.relative_to(top)))]

    async def set_up(self, work: Work) -> Failure | None:
        """Once, and again when the files that name dependencies have changed."""
        if not (setup := self.terms.setup):
            return None
        if self._set_up_for and self._set_up_for[0] == setup:
            changed = await trees.differences(self._workspace.git, self._set_up_for[1], work.tree)
            if not any(map(_NAMES_DEPENDENCIES.search, changed)):
                return None
        checkout = self._workspace.checkout
        async with self._on(work):
            outcome = await self._run(setup)
            checkout.ignored |= await checkout.ignored_now()
        self._set_up_for = (setup, work.tree) if outcome.code == 0 else None
        return outcome.failure("The set-up command")

    async def once(self, source: str, work: Work, *, experiment: bool = False) -> Outcome:
        async with self._on(work, experiment):
            return await self._run(source)

    async def scored(self, source: str, work: Work) -> Outcome:
        """Once, with its stdout kept apart."""
        async with self._on(work):
            return await self._run(source, apart=True)

    async def within(self, work: Work, measure: Callable[[Path], Awaitable[Outcome]]) -> Outcome:
        """For our own code in place of a command. It is given the folder."""
        async with self._on(work):
            return await measure(self._commands.cwd)

    async def failure_of(self, what: str, source: str, work: Work) -> Failure | None:
        """A failure is rerun once, before a fixer is paid."""
        if await self._judged(what, source, work) is None:
            return None
        failure = await self._judged(what, source, work)
        self._note_flaky(source, failure is None)
        if failure and self._hidden:
            note = f"[Git ignores these, so the check did not see them: {listed(self._hidden)}]"
            return replace(failure, detail=f"{failure.detail}\n{note}")
        return failure

    async def first_failure(self, own: Mapping[str, str], work: Work) -> Failure | None:
        """Of the set-up, these commands and the check. Each command comes with what to call it."""
        commands = dict(own)
        if self.terms.check:
            commands.setdefault(self.terms.check, "The check")
        failure = await self.set_up(work)
        for source, what in commands.items():
            failure = failure or await self.failure_of(what, source, work)
        return failure

    async def commit_hook(self, work: Work, since: str) -> tuple[Work, Failure | None]:
        """Run pre-commit on all changes since that commit, and take in what it changes."""
        workspace, failure = self._workspace, None
        if not (hook := await self._pre_commit()):
            return work, None
        for _ in range(2):  # a formatter may fail because it has changed something
            async with self._on(work), workspace.uncommitted_since(since):
                outcome = await self._run(shlex.quote(str(hook)), workspace.top)
            failure = replace(outcome, command="pre-commit").failure("The git hook")
            changed = work.tree != (tree := await workspace.files())
            work = replace(work, tree=tree)
            if not (failure and changed):
                break
        return work, failure

    def _protected_and_ignored(self) -> list[str]:
        terms, ignored = self.terms, self._workspace.checkout.ignored
        named = {*ignored, *terms.scripts, *(pattern.lstrip("/") for pattern in terms.protect)}
        return [path for path in named if covered(path, ignored) and terms.protects(path)]

    async def _pre_commit(self) -> Path | None:
        git: Git = replace(self._workspace.git, hooks=True)
        hook = git.cwd / await git.text("rev-parse", "--git-path", "hooks/pre-commit")
        return hook if hook.is_file() and hook.stat().st_mode & 0o100 else None

    async def _judged(self, what: str, source: str, work: Work) -> Failure | None:
        before = self.terms.baseline if source == self.terms.check else None
        outcome, now = await self._with_report(source, work)
        if not (failure := outcome.failure(what)) or not (before and now and now.failing):
            return failure
        if new := sorted(set(now.failing) - set(before.failing)):
            return replace(failure, cause=f"{failure.cause}, with new failures: {listed(new)}")
        if outcome.code is None or now.passed < before.passed:
            return replace(
                failure, cause=f"{failure.cause}, and fewer tests pass than at the start"
            )
        return None

    async def _with_report(
        self, source: str, work: Work, *, experiment: bool = False
    ) -> tuple[Outcome, Tally | None]:
        name = source == self.terms.check and (self.terms.junit or junit.report_named_in(source))
        report = self._commands.cwd / name if name else None
        async with self._on(work, experiment):
            stale = report and _written(report)
            outcome = await self._run(source)
            fresh = report and _written(report) != stale
            return outcome, junit.read_report(report) if report and fresh else None

    async def _run(self, source: str, cwd: Path | None = None, *, apart: bool = False) -> Outcome:
        self._voice.doing(f"running {source}")
        try:
            return await self._commands.run(source, self.terms.seconds, cwd, apart=apart)
        finally:
            self._voice.doing("")

    @asynccontextmanager
    async def _on(self, work: Work, experiment: bool = False) -> AsyncIterator[None]:
        """Each command starts from the commit, whatever the last one did."""
        checkout = self._workspace.checkout
        known = await self._workspace.stage(work, experiment=experiment)
        new = (await checkout.ignored_now() if known is None else known) - checkout.ignored
        self._workspace.checking = True
        hidden = [entry for entry in new if not may_stay(entry)]
        self._hidden = sorted(entry for entry in hidden if "cache" not in entry)
        try:
            self._shelf.hide(hidden)
            yield
        finally:
            self._shelf.put_back()

    def _note_flaky(self, source: str, passed: bool) -> None:
        if passed:
            self.flaky.append(source)
            self._voice.tell(f"`{source}` is flaky: it failed, and passed when it was run again.")


def _written(path: Path) -> tuple[int, int] | None:
    status = path.stat() if path.exists() else None
    return status and (status.st_ino, status.st_ctime_ns)
