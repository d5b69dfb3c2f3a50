"""The subagents of one session, whether its model starts them by the tool or by the shell."""

import os
from pathlib import Path

from msgspec.structs import replace

from dexter.runtime.parent import Parent
from dexter.runtime.session import Session
from dexter.swarm.batch import Batch
from dexter.swarm.roles import Roles
from dexter.swarm.scheduler import Swarm
from dexter.swarm.task import Task
from dexter.system.errors import InputError

_crews: dict[Session, "Crew"] = {}


class Crew:
    def __init__(self, session: Session) -> None:
        self.parent = parent = Parent(session)
        self.settings = parent.settings.subagents
        self._swarm = Swarm(parent.ledger, parent.ui, parent.warn, self.settings.concurrency)

    @classmethod
    def of(cls, session: Session) -> "Crew":
        async def close() -> None:
            await _crews.pop(session)._swarm.close()

        if session not in _crews:
            _crews[session] = cls(session)
            _crews[session].parent.on_close(close)
        return _crews[session]

    def roles(self) -> Roles:
        """As they are on disk now."""
        return Roles(self.parent.project, self.parent.warn)

    def prepared(self, task: Task, roles: Roles) -> Task:
        """With its role applied, and the rest taken from the parent. Raises `InputError`."""
        if not task.prompt.strip() and not task.files:
            raise InputError("The task is empty; say what to do.")
        task, own = roles.cast(task), self.parent.defaults()
        cwd = Path(os.path.realpath(task.cwd or own.cwd or "."))
        self.parent.check_directory(cwd)
        if task.isolation:
            from dexter.swarm.isolation import check

            check(replace(task, cwd=cwd))
        if task.harness:
            from dexter.swarm.lanes.admission import admit

            lineage, capped = self.parent.lineage(False), self.parent.ledger.caps_spend
            held = replace(task, permissions=lineage.options(task).permissions)
            admit(task.harness, held, lineage.settings(self.parent.settings), capped=capped)
        limits, above = task.limits, self.parent.ledger.limits
        seconds = [n for n in (limits.max_time, self.settings.timeout_seconds) if n is not None]
        turns = [n for n in (limits.max_turns, above.max_turns) if n is not None]
        return replace(
            task,
            cwd=cwd,
            model=task.model or (None if task.harness else own.model),
            thinking=task.thinking or (None if task.model else own.thinking),
            context_files=task.context_files and own.context_files,
            extensions=own.extensions,
            discover_extensions=own.discover_extensions,
            flags=own.flags,
            save=own.save,
            approve=own.approve,
            limits=replace(limits, max_time=min(seconds), max_turns=min(turns, default=None)),
        )

    async def run(self, batch: Batch, *, read_only: bool = False) -> None:
        await self._swarm.run(batch, self.parent.lineage(read_only))
