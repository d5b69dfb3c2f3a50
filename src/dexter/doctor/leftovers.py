"""What outlives the command that made it: detached processes and worktrees."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from dexter.autonomy.trail.starting import SERVICE_PREFIX as LOOP
from dexter.doctor.finding import Context, Finding
from dexter.extensions.local import SERVICE as LOCAL_SERVER
from dexter.rewind.ignoring import ALWAYS_IGNORED
from dexter.swarm.worktrees import recover
from dexter.swarm.worktrees.record import Record, Slot
from dexter.system import services
from dexter.system.errors import DexterError, InputError
from dexter.system.git_command import Git
from dexter.system.locks import is_held
from dexter.system.text import listed

STOPPED_BY = {LOCAL_SERVER: "dexter local stop"}


async def processes(context: Context) -> AsyncIterator[Finding]:
    for name in (names := services.names()):
        service = services.find(name)
        if name.startswith(LOOP):
            yield _loop(name, service)
        elif service:
            stop = STOPPED_BY.get(name, f"kill {service.pid}")
            yield Finding("ok", f"{name} runs as process {service.pid}; `{stop}` ends it.")
        else:
            remedy = f"See {services.log_path(name)} for why, and start it again if you need it."
            forget = partial(asyncio.to_thread, services.forget_unless_running, name)
            yield Finding("warning", f"{name} has a record but no longer runs.", remedy, forget)
    if not names:
        yield Finding("ok", "No detached process is running.")


def _loop(name: str, service: services.Service | None) -> Finding:
    if not service:
        discard = partial(asyncio.to_thread, services.discard, name)
        remedy = "Resume it from `dexter web`, or with its command."
        return Finding("warning", f"{name} was killed, and left its record.", remedy, discard)
    loop, cwd = (service.details.get(key, "?") for key in ("loop", "cwd"))
    return Finding(
        "ok",
        f"{loop} runs in {cwd} as process {service.pid}; `kill {service.pid}` stops it, and it "
        "can be resumed.",
    )


async def worktrees(context: Context) -> AsyncIterator[Finding]:
    slots = sorted(Slot.all(), key=lambda slot: slot.name)
    unowned = (slot for slot in slots if not is_held(slot.lock))
    found = [finding for slot in unowned if (finding := await _left(slot))]
    for finding in found or [Finding("ok", "No worktree is abandoned.")]:
        yield finding


async def _left(slot: Slot) -> Finding | None:
    by_hand = f"Take what you need from it, then delete it and {slot.record}."
    try:
        record = slot.read()
    except InputError:
        return Finding("warning", f"The record of {slot.folder} is damaged.", by_hand)
    if not record:
        return None
    if slot.folder.is_dir() and record.state == "kept":
        return Finding("warning", f"{slot.folder} has work that no branch can hold.", by_hand)
    if slot.folder.is_dir() and not Path(record.repository).is_dir():
        return Finding("warning", f"The repository of {slot.folder} is gone.", by_hand)
    text = f"An interrupted run left a worktree of the branch {record.branch} at {slot.folder}."
    if slot.folder.is_dir() and record.state == "working" and (own := await _ignored(slot, record)):
        return Finding("warning", text, f"Take out or delete what git ignores: {listed(own)}.")
    return Finding(
        "warning",
        text,
        "`dexter doctor --fix` commits its work to that branch, and removes it.",
        partial(_close, Path(record.repository), record.branch),
    )


async def _ignored(slot: Slot, record: Record) -> list[str]:
    """What closing it would delete, apart from dependencies and what it was furnished with."""
    own = Path(record.repository, "worktrees", slot.name)
    git = Git(slot.folder, variables={"GIT_DIR": str(own), "GIT_WORK_TREE": str(slot.folder)})
    names = await git.names("ls-files", "-z", "--others", "--ignored", "--exclude-standard")
    furnished = {Path(name) for name in (*record.copied, *record.made)}
    return [
        str(path)
        for path in map(Path, names)
        if furnished.isdisjoint((path, *path.parents))
        and not any(f"{part}/" in ALWAYS_IGNORED for part in path.parts)
    ]


async def _close(repository: Path, branch: str) -> None:
    if notes := (await recover(repository, branch)).notes:
        raise DexterError(" ".join(notes))
