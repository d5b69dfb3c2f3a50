"""A run under way: adding a line to its log, in one commit with what the line tells of."""

import os
from collections.abc import Mapping
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from dexter.autonomy.commands import Outcome
from dexter.autonomy.failure import Failure
from dexter.autonomy.status_log import Event
from dexter.autonomy.supervisor import Supervisor
from dexter.autonomy.vortex import log
from dexter.autonomy.vortex.finding import Found, Scorer
from dexter.autonomy.vortex.log import Ended, Line
from dexter.autonomy.vortex.position import Position
from dexter.autonomy.workspace import Work
from dexter.system import trees


class Run:
    def __init__(self, supervisor: Supervisor, found: Found, scorer: Scorer | None) -> None:
        self.supervisor, self.found, self.position = supervisor, found, Position(list(found.lines))
        self.workspace, self.checks = supervisor.workspace, supervisor.checks
        self.tell = supervisor.voice.tell
        self.status_log, self._scorer = supervisor.status_log, scorer

    async def measure(self, work: Work) -> Outcome:
        """Run the eval once."""
        if not self._scorer:
            return await self.checks.scored(self.found.aim.eval, work)
        with closing(self.supervisor.budget.ledger_for(os.urandom(8).hex(), 1)) as ledger:
            return await self.checks.within(work, partial(self._scorer, ledger))

    def note(self, event: Event, text: str, item: str | None = None) -> None:
        """For `dexter keepalive status`."""
        spend = self.supervisor.budget.spend
        self.status_log.note(event, text, item, spend.cost, spend.tokens)

    async def record(
        self, subject: str, line: Line, work: Work | None = None, files: Mapping[str, str] = {}
    ) -> None:
        """`files` are the harness's own, by their paths from the run's folder."""
        git, folder, lines = self.workspace.git, self.supervisor.folder, self.position.lines
        line, work = replace(line, run=self.supervisor.run), work or self.workspace.unchanged
        content = await log.committed(git, self.workspace.tip, folder + log.LOG)
        contents = {name: text.encode() for name, text in files.items()}
        contents[log.LOG] = log.extended(content, line)
        entries = {folder + name: await trees.file_entry(git, c) for name, c in contents.items()}
        if not lines or isinstance(lines[-1], Ended):
            for path in await self._postmortems():
                entries.setdefault(path, f"000000 {'0' * len(work.tree)}")
        work = replace(work, tree=await trees.edited(git, work.tree, entries), draft=work.tree)
        before = self.workspace.tip
        try:
            await self.supervisor.record(subject, line, work)
        finally:
            if self.workspace.tip != before:  # from then on it counts, even if we are interrupted
                lines.append(line)

    async def _postmortems(self) -> list[str]:
        """Those that this run or an earlier one wrote, and no file that has taken their place."""
        git, tip, title = self.workspace.git, self.workspace.tip, log.POSTMORTEM_TITLE.encode()
        paths = [self.supervisor.folder + name for name in log.POSTMORTEMS]
        return [path for path in paths if (await log.committed(git, tip, path)).startswith(title)]

    def keep_output(self, output: str) -> str:
        """Gives the name by which the run's state has it."""
        self.supervisor.run_state.keep_detail(signature := Failure("", output).signature, output)
        return signature

    def protects(self, path: str) -> bool:
        goal = self.found.aim.goal_file
        is_goal = goal is not None and path == self.supervisor.folder + goal
        return is_goal or self.supervisor.protects(path)
