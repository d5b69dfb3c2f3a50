"""The subagents of one session, whether its model starts them by the tool or by the shell."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dexter.guard.limits import Limits, caps_spend
from dexter.runtime.options import Cluster
from dexter.runtime.parent import Parent
from dexter.runtime.session import Session
from dexter.swarm.batch import Batch, Row
from dexter.swarm.roles import Roles
from dexter.swarm.scheduler import Swarm
from dexter.swarm.task import Task
from dexter.system.errors import DexterError, InputError

if TYPE_CHECKING:
    from dexter.swarm.cluster.client.runner import ClusterRunner

PATIENCE_SECONDS = 60
"""How long subagents wait for a cluster on which no worker answers, or no server."""
_crews: dict[Session, "Crew"] = {}


class Crew:
    def __init__(self, session: Session) -> None:
        self.parent = parent = Parent(session)
        self.settings = parent.settings.subagents
        self._swarm = Swarm(parent.ledger, parent.ui, parent.warn, self.settings.concurrency)
        self._cluster: ClusterRunner | None = None
        self._connecting = asyncio.Lock()

    @classmethod
    def of(cls, session: Session) -> "Crew":
        async def close() -> None:
            crew = _crews.pop(session)
            await (crew._cluster or crew._swarm).close()

        if session not in _crews:
            _crews[session] = cls(session)
            _crews[session].parent.on_close(close)
        return _crews[session]

    async def batch(
        self, tasks: Sequence[Task], concurrency: int, caps: Limits, *, read_only: bool = False
    ) -> Batch:
        """Ready to run, with `caps` on them together. Raises `InputError` if any is invalid."""
        parent, rows = self.parent, []
        if parent.cluster:
            await self._connect(parent.cluster)
            concurrency = min(concurrency, self.settings.concurrency)
        roles = Roles(parent.project, parent.warn)  # as they are on disk now
        usable = {parent.defaults().model} if caps.max_cost is None else set()
        for number, asked in enumerate(tasks, 1):
            try:
                rows.append(Row(number, task := self._prepared(asked, roles)))
                if self._cluster:  # models and other agents' commands are the workers' own
                    continue
                if task.harness:
                    from dexter.swarm.lanes import admit

                    capped = caps_spend(caps) or parent.ledger.caps_spend
                    admit(task, parent.settings, parent.lineage(read_only), capped=capped)
                elif task.model and task.model not in usable:
                    await parent.check_model(task.model, caps)
                    usable.add(task.model)
            except InputError as error:
                raise InputError(f"Task {number}: " * (len(tasks) > 1) + str(error)) from None
        await parent.reconnect()
        return Batch(rows, concurrency, caps)

    async def _connect(self, cluster: Cluster) -> None:
        from dexter.swarm.cluster.client.gateway import Gateway
        from dexter.swarm.cluster.client.runner import ClusterRunner

        parent = self.parent
        if guards := parent.own_guards:
            raise InputError(
                f"{guards[0]} guards this agent's calls and cannot go along to a worker, so no "
                "subagent can run on the cluster; the user can leave out --cluster."
            )
        async with self._connecting:
            if not self._cluster:
                gateway = await Gateway.open(cluster, Path(parent.defaults().cwd or "."))
                self._cluster = ClusterRunner(
                    gateway, parent.ledger, parent.warn, patience=PATIENCE_SECONDS
                )

    def _prepared(self, task: Task, roles: Roles) -> Task:
        """With its role applied, and the rest taken from the parent."""
        if not task.prompt.strip() and not task.files:
            raise InputError("The task is empty; say what to do.")
        own = self.parent.defaults()
        task = replace(roles.cast(task), remote=own.remote)
        cwd = Path(os.path.realpath(task.cwd or own.cwd or "."))
        self.parent.check_directory(cwd)
        if task.isolation:
            from dexter.swarm.isolation import check

            check(replace(task, cwd=cwd))
        limits, above = task.limits, self.parent.ledger.limits
        seconds = [n for n in (limits.max_time, self.settings.timeout_seconds) if n is not None]
        turns = [n for n in (limits.max_turns, above.max_turns) if n is not None]
        return replace(
            task,
            cwd=cwd,
            model=task.model or (None if task.harness else own.model),
            thinking=task.thinking or (None if task.model or task.harness else own.thinking),
            context_files=task.context_files and own.context_files,
            extensions=own.extensions,
            discover_extensions=own.discover_extensions,
            skills=own.skills,
            discover_skills=task.discover_skills and own.discover_skills,
            discover_prompt_templates=False,
            flags=own.flags,
            save=own.save,
            approve=own.approve,
            limits=replace(limits, max_time=min(seconds), max_turns=min(turns, default=None)),
        )

    async def run(self, batch: Batch, *, read_only: bool = False) -> None:
        lineage = self.parent.lineage(read_only)
        if not self._cluster:
            await self._swarm.run(batch, lineage)
            return
        try:
            await self._cluster.run(batch, lineage)
        except DexterError as error:
            batch.abandon("failed", str(error))
