"""Checkpoints without a model: the test plays both the agent and the user."""

import os
import stat
from contextlib import asynccontextmanager
from pathlib import Path

from dexter.agent.session.entries import MessageEntry
from dexter.agent.session.log import SessionLog
from dexter.ai.messages import UserMessage
from dexter.guard.places import Places
from dexter.rewind import history, rewinding
from dexter.runtime.bus import Bus
from dexter.runtime.checkpoints import Checkpoints


def state(folder="."):
    """Each file's bytes and permissions, and each link's target, outside every `.git`."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in folders + files if name != ".git"):
            name = str(path.relative_to(folder))
            if path.is_symlink():
                found[name] = os.readlink(path)
            elif path.is_file():
                found[name] = path.read_bytes(), stat.S_IMODE(path.stat().st_mode)
    return found


class Rewinds:
    def __init__(self, cwd, log=None):
        self.log, self.notices, bus = log or SessionLog.create(cwd, None), [], Bus()
        bus.release()
        bus.subscribe(lambda notice: self.notices.append(notice.message))
        self.checkpoints = Checkpoints(self.log, Places(cwd), lambda: os.environ, bus, enabled=True)

    @property
    def prompts(self):
        messages = (e for e in self.log.entries.values() if isinstance(e, MessageEntry))
        return [entry.id for entry in messages if isinstance(entry.message, UserMessage)]

    @asynccontextmanager
    async def run(self):
        async with self.checkpoints.during_run():
            self.log.add_message(UserMessage("work"))
            yield

    @asynccontextmanager
    async def call(self, risky=False):
        await self.checkpoints.before_change(risky=risky)
        yield
        self.checkpoints.after_change()

    @asynccontextmanager
    async def agent(self):
        """One prompt with one call."""
        async with self.run(), self.call():
            yield

    def since(self, number):
        return history.since(self.log.entries.values(), self.prompts[number])

    async def preview(self, number=0):
        return await rewinding.preview(await self.checkpoints.store(), self.since(number))

    async def rewind(self, number=0, doubtful=False):
        return await self._go(self.since(number), doubtful)

    async def undo(self):
        return await self._go(history.of_rewind(history.rewinds(self.log.entries.values())[0][1]))

    def record(self, snapshots):
        self.log.append(history.rewound(snapshots, False))

    async def _go(self, past, doubtful=False):
        store = await self.checkpoints.store()
        plan = await rewinding.preview(store, past)
        self.left = await rewinding.carry_out(store, past, plan, doubtful, self.record)
        return plan
