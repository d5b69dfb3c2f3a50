"""Making a new worktree fit to work in: copied files, the set-up command and the environment."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from msgspec import Struct

from dexter.guard.places import Places, real
from dexter.runtime.feature_settings import WorktreeSettings
from dexter.swarm.worktrees.copying import copy_files
from dexter.swarm.worktrees.moving import Move
from dexter.swarm.worktrees.record import fingerprint
from dexter.swarm.worktrees.variables import redirected, with_own_venv
from dexter.swarm.worktrees.worktree import Worktree
from dexter.system import processes
from dexter.system.errors import DexterError
from dexter.system.git_syntax import config_value, config_variables, ignore_rules
from dexter.system.text import one_line

_KEPT_OUTPUT_BYTES = 4096
_QUOTED_CHARS = 280
_COMMAND_CHARS = 60
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")


class Furnished(Struct, frozen=True):
    variables: dict[str, str | None]
    """Changes to the environment, which every command in the worktree needs. None removes one."""
    notes: tuple[str, ...]
    """Sentences on what the worktree lacks, for the agent and for whoever reads its result."""


async def furnish(
    worktree: Worktree,
    checkouts: Sequence[Path],
    settings: WorktreeSettings,
    environment: Mapping[str, str],
) -> Furnished:
    """Call it while the worktree has no uncommitted work. Files are copied from the first of the
    `checkouts`, and commands are kept from the code of all. `environment` is that of a command
    in the first, without keys. Raises `DexterError` if set-up fails."""
    move = Move(tuple(checkouts), worktree.path)
    worktree.note(state="disposable")
    copied = await copy_files(settings.copy, move)
    variables = redirected(environment, move, _new_folder(worktree))
    if settings.setup.strip():
        changed = {**environment, **variables}
        await _set_up(worktree, settings, {k: v for k, v in changed.items() if v is not None})
    worktree.note(copied=(*worktree.record.copied, *copied))
    if copied or settings.setup.strip():
        variables |= await _set_apart(worktree, environment)
    worktree.note(state="working")
    return Furnished(variables | with_own_venv(environment, move), await _lacks(worktree, move))


async def _set_up(worktree: Worktree, settings: WorktreeSettings, env: Mapping[str, str]) -> None:
    shell = shutil.which("bash", path=env.get("PATH")) or "/bin/sh"
    command, tail, code = processes.script(shell, settings.setup), bytearray(), None

    def collect(data: bytes) -> None:
        tail[:] = (tail + data)[-_KEPT_OUTPUT_BYTES:]

    async with AsyncExitStack() as closing:
        if worktree.record.sandbox:
            from dexter.guard.sandbox import Sandbox

            sandbox = Sandbox(Places(worktree.path), worktree.record.sandbox)
            closing.push_async_callback(sandbox.close)
            await sandbox.start()
            command = sandbox.confine(command)
        process = processes.Process(command, worktree.path, env, collect)
        closing.push_async_callback(process.end)
        with suppress(TimeoutError):
            async with asyncio.timeout(settings.setup_timeout_seconds):
                code = await process.wait()
    if code == 0:
        return
    what = f"The worktree's set-up command `{one_line(settings.setup, _COMMAND_CHARS)}`"
    if code is None:
        seconds = settings.setup_timeout_seconds
        raise DexterError(f"{what} took over {seconds:g} s; raise worktree.setupTimeoutSeconds.")
    said = one_line(tail.decode(errors="replace"), _KEPT_OUTPUT_BYTES)[-_QUOTED_CHARS:]
    raise DexterError(f"{what} exited with {code} ({said or 'no output'}); correct worktree.setup.")


def _new_folder(worktree: Worktree) -> Path:
    """One that commands can read and that goes with the worktree. Being new, it holds no link that
    a command has planted."""
    return Path(tempfile.mkdtemp(prefix="dexter-", dir=worktree.git_folder))


async def _set_apart(worktree: Worktree, environment: Mapping[str, str]) -> dict[str, str]:
    """Note what is not work. The variables make the agent's own git ignore it, here alone."""
    async with worktree.git() as git:
        entries = [(e[:2], e[3:]) for e in await git.names(*_STATUS, "--ignored=matching")]
        users = (await git.attempt("config", "--path", "--get", "core.excludesFile")).output
    made = tuple(name for state, name in entries if state in ("??", "!!"))
    tracked = (name for state, name in entries if state not in ("??", "!!"))
    worktree.note(made=made, altered={name: fingerprint(worktree.path / name) for name in tracked})

    usual = Path(environment.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")
    own, rules = _new_folder(worktree), b""
    with suppress(OSError):  # a relative name is not followed: an agent chooses what is there
        rules = (own / (os.fsdecode(users).strip() or usual)).read_bytes()
    (own / "ignore").write_bytes(rules + ignore_rules(made))
    config = f"[core]\nexcludesFile = {config_value(own / 'ignore')}\n"
    (own / "config").write_bytes(os.fsencode(config))
    include = f"includeIf.gitdir:worktrees/{worktree.git_folder.name}.path"
    return config_variables(environment, {include: str(own / "config")})


async def _lacks(worktree: Worktree, move: Move) -> tuple[str, ...]:
    notes = []
    if empty := await worktree.empty_submodules():
        remedy = "`git submodule update --init --recursive` fills them"
        notes.append(
            f"Submodules are empty in the worktree ({one_line(', '.join(empty))}); {remedy}."
        )
    links = (name for name in worktree.record.made if (worktree.path / name).is_symlink())
    if back := [name for name in links if move.applies(real(worktree.path / name))]:
        notes.append(
            f"Links in the worktree lead into the checkout ({one_line(', '.join(back))}), so a "
            "check may run the checkout's code; name them in worktree.copy instead."
        )
    return tuple(notes)
