"""A keepalive run under way: its branch, its roadmap and its terms."""

import asyncio
from collections import Counter
from typing import TypeVar

from msgspec.structs import replace

from dexter.autonomy import records
from dexter.autonomy.keepalive import events, finding
from dexter.autonomy.keepalive.events import Blocked, Event, Ticked
from dexter.autonomy.keepalive.finding import Found
from dexter.autonomy.keepalive.memory import Memory
from dexter.autonomy.keepalive.news import News
from dexter.autonomy.keepalive.pacing import Pacing
from dexter.autonomy.keepalive.roadmap import Roadmap
from dexter.autonomy.keepalive.suggestion import likely_check
from dexter.autonomy.loop_context import LoopContext
from dexter.autonomy.records import Record
from dexter.autonomy.recovery_note import OURS
from dexter.autonomy.supervisor import Supervisor
from dexter.autonomy.terms import Terms
from dexter.autonomy.workspace import Work
from dexter.system import trees
from dexter.system.errors import InputError
from dexter.system.git_command import Git
from dexter.system.text import listed, well_formed

E = TypeVar("E", bound=Event)


class History:
    """What the branch's records say of each item, by its key."""

    def __init__(self) -> None:
        self.latest: dict[str, Record[Ticked | Blocked]] = {}
        self.rounds = Counter[str]()

    @classmethod
    async def of(cls, git: Git, tip: str, folder: str) -> "History":
        history = cls()
        found: list[Record[Event]] = await records.read(git, events.LOOP, Event, tip)
        for record in found:
            if record.event.folder == well_formed(folder):
                history.enter(record)
        return history

    def enter(self, record: Record[Event]) -> None:
        if isinstance(event := record.event, Ticked | Blocked):
            self.latest[event.item] = Record(record.commit, record.run, replace(event, terms=None))
            self.rounds[event.item] += 1


class Run:
    def __init__(
        self,
        context: LoopContext,
        supervisor: Supervisor,
        found: Found,
        memory: Memory,
        history: History,
        news: News,
        pacing: Pacing,
        retries: int,
    ) -> None:
        self.context, self.supervisor, self.found, self.memory = context, supervisor, found, memory
        self.history, self.news, self.pacing, self.retries = history, news, pacing, retries
        self.workspace, self.git = supervisor.workspace, supervisor.workspace.git
        self.roadmap, self.terms = found.roadmap, Terms()
        self.turn = asyncio.Lock()
        """Whoever holds it may use the workspace."""

    async def begin(self, wanted: Terms) -> None:
        """Raises `InputError`."""
        self.terms = wanted
        await self._merge()
        await self._settle(was_red=False)

    async def follow(self) -> None:
        """Take in what the user has committed meanwhile."""
        if await self._merge():
            await self._settle(self.terms.red)

    async def _settle(self, was_red: bool) -> None:
        """Try the check, unless that was done on this commit."""
        kept, checks, wanted = self.memory.kept, self.supervisor.checks, self.terms
        self.roadmap = await finding.read(self.git, self.workspace.tree, self.found.path)
        require_checks(self.roadmap, wanted, self.context)
        if (wanted, self.workspace.tip) != (kept.terms, kept.settled_at):
            self.news.status_log.beat("trying the check")
            wanted = await checks.settle(wanted, self.workspace.unchanged, new_project=False)
            await self.workspace.recover()
        self.terms = wanted
        self._keep_terms()
        if wanted.red and not was_red:
            self.news.tell(wanted.red_warning("no item is ticked unless it passes"))

    async def _merge(self) -> bool:
        """The user's branch into the lasting one, if there is anything to merge."""
        users, tip, kept = self.found.users, self.workspace.tip, self.memory.kept
        if not self.found.apart:
            return False
        theirs = await finding.trusted_tip(self.context.repository, self.git, users)
        if not theirs or not (tree := await finding.merged(self.git, tip, theirs, users)):
            return False
        changed = await trees.differences(self.git, self.workspace.tree, tree)
        await self.record(f"merge {users}", events.Merged(), Work(tree, tip, merged=theirs))
        if kept.settled_at == tip and changed.keys() <= {self.found.path}:
            kept.settled_at = self.workspace.tip
        return True

    async def mark(self, subject: str, event: Ticked | Blocked, tree: str, content: bytes) -> None:
        """Commit the tree with that as its roadmap."""
        path, checks = self.found.path, self.supervisor.checks
        entry = await trees.file_entry(
            self.git, content, await finding.mode_of(self.git, tree, path)
        )
        work = Work(
            await trees.edited(self.git, tree, {path: entry}), self.workspace.tip, draft=tree
        )
        await self.record(subject, event, work)
        self.roadmap = Roadmap(content, path)
        if self.terms.red and isinstance(event, Ticked):  # what is mended now must stay so
            checks.terms = self.terms
            self.terms = await checks.baseline_at(self.workspace.unchanged)
            await self.workspace.recover()
        self._keep_terms()

    async def record(self, subject: str, event: Event, work: Work) -> None:
        self.history.enter(
            await self.supervisor.record(f"dex: {subject}", self.placed(event), work)
        )

    def placed(self, event: E) -> E:
        """With what a promotion needs to know."""
        users = self.found.users
        main = None if users.startswith(OURS) else well_formed(users)
        return replace(event, main=main, folder=well_formed(self.found.folder), terms=self.terms)

    def _keep_terms(self) -> None:
        self.memory.kept.terms, self.memory.kept.settled_at = self.terms, self.workspace.tip
        self.memory.save()


def require_checks(roadmap: Roadmap, terms: Terms, context: LoopContext) -> None:
    open_items = (item for item in roadmap.items if not item.done and item.blocked is None)
    if terms.check or not (bare := [item for item in open_items if not item.checks]):
        return
    likely = likely_check(context.cwd) or likely_check(context.checkout.top)
    flag = f"--check '{likely}', which suits this project" if likely else "--check CMD"
    raise InputError(
        f"Nothing would check {listed(f'{item.name} (line {item.line})' for item in bare)}; add "
        f"{flag}, or an indented `check: CMD` line under each item."
    )
