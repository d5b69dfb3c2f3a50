"""The folder of one trial, and running an agent or the check in it."""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy.commands import Commands, Outcome
from dexter.evals.suite import BUNDLED, CHECK, PATCH, SOLUTION, START, EvalTask, copy_over
from dexter.guard.environment import UNATTENDED
from dexter.guard.places import Places
from dexter.guard.sandbox import Sandbox
from dexter.guard.secrets import Secrets
from dexter.guard.settings import SandboxSettings
from dexter.system import git
from dexter.system.errors import DexterError, InputError
from dexter.system.files import replace_file
from dexter.system.git_command import Git
from dexter.system.text import one_line

CHECK_SECONDS = 600
_PASSED_ON = ("PATH", "LANG", "LC_ALL", "TZ", "USER", "SSL_CERT_FILE")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
_INSTRUCTIONS = ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", ".claude/CLAUDE.md")
"""Harnesses look for these in every folder above the repository."""
_GIT_CONFIG = b"[user]\nname = agent\nemail = agent@localhost\n[init]\ndefaultBranch = main\n"


class Walls(Struct, frozen=True):
    """What all boxes of a run share."""

    sandbox: SandboxSettings | None
    secrets: Secrets

    @classmethod
    def around(
        cls, suites: Sequence[Path], settings: SandboxSettings | None, secrets: Secrets
    ) -> "Walls":
        """A suite's repository holds its checks too. The network is needed for the relay."""
        if settings is None:
            return cls(None, secrets)
        tops = filter(None, map(git.top, (BUNDLED, *suites)))
        folders = [BUNDLED, *suites, *(folder for top in tops for folder in git.folders(top) or ())]
        own = (os.path.abspath(os.path.expanduser(name)) for name in settings.hidden)
        hidden = (*own, *map(str, folders))
        readable = tuple(name for name in settings.readable if name[0] in "/~")
        return cls(SandboxSettings(True, hidden=hidden, readable=readable), secrets)


class Box:
    """The agent may write `agent/`, which has its repository and its home, and sees nothing else of
    the run. After it has been there, we run nothing in it outside the sandbox."""

    def __init__(self, folder: Path, task: EvalTask, walls: Walls) -> None:
        self.name = f"{folder.parent.name}/{folder.name}"
        self.folder, self._task, self._walls = folder.resolve(), task, walls
        self._own = self.folder / "agent"
        self.work, self.home = self._own / "work", self._own / "home"

    async def lay_out(self, *, solved: bool = False) -> None:
        copy_over(self._task.folder / START, self.work)
        replace_file(self.home / ".gitconfig", _GIT_CONFIG)
        (self._own / "tmp").mkdir()
        repository = Git(self.work, self._environment())
        # With a repository around it, the sandbox leaves the task's own git folder to the agent.
        await repository.run("init", "--quiet", "--template=", str(self._own))
        await repository.run("init", "--quiet", "--template=")
        await repository.run("add", "--all")
        await repository.run("commit", "--quiet", "--allow-empty", "--message=Start")
        if solved:
            copy_over(self._task.folder / SOLUTION, self.work)
        if solved and (patch := self._task.folder / PATCH).exists():
            try:
                await repository.run("apply", "--ignore-whitespace", str(patch))
            except DexterError as error:
                raise InputError(f"{patch} does not apply ({error}); correct it.") from None

    async def run(
        self,
        source: str,
        seconds: float,
        variables: Mapping[str, str],
        readable: Sequence[Path],
    ) -> Outcome:
        """Whatever it leaves running is ended."""
        async with AsyncExitStack() as closing:
            sandbox = None
            if settings := self._walls.sandbox:
                above = (folder / name for folder in self.folder.parents for name in _INSTRUCTIONS)
                settings = replace(
                    settings,
                    hidden=(*settings.hidden, *map(str, filter(os.path.exists, above))),
                    readable=(*settings.readable, *map(str, readable)),
                )
                sandbox = Sandbox(Places(self._own), settings)
                closing.push_async_callback(sandbox.close)
                await sandbox.start()
            environment = self._environment() | dict(variables)
            commands = Commands(self._own, environment, sandbox, self._walls.secrets)
            return await commands.run(f"cd work || exit\n{source}", seconds, apart=True)

    async def converse(
        self,
        argv: Sequence[str],
        prompt: str,
        goal: bool,
        seconds: float,
        variables: Mapping[str, str],
        readable: Sequence[Path],
    ) -> Outcome:
        """The prompt goes to its stdin, or is its `goal`."""
        replace_file(file := self.folder / "prompt.md", prompt.encode())
        given, command = shlex.quote(str(file)), shlex.join(argv)
        source = f"cat {given} >GOAL.md && {command}" if goal else f"{command} <{given}"
        return await self.run(source, seconds, variables, [*readable, file])

    async def check(self) -> Outcome:
        """The hidden files arrive only now."""
        copy_over(self._task.folder / CHECK, hidden := self.folder / CHECK)
        variables = {"CHECK": str(hidden), "PYTHONDONTWRITEBYTECODE": "1"}
        outcome = await self.run(self._task.check, CHECK_SECONDS, variables, [hidden])
        return replace(outcome, command=self._task.check)

    def _environment(self) -> dict[str, str]:
        kept = {name: os.environ[name] for name in (*_PASSED_ON, *_PROXIES) if name in os.environ}
        direct = dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost")
        own = {"HOME": str(self.home), "TMPDIR": str(self._own / "tmp")}
        return kept | direct | own | UNATTENDED


async def prove(task: EvalTask, scratch: Path, walls: Walls) -> None:
    """Raises `InputError` unless its check fails at the start and passes on its solution."""
    start, solved = Box(scratch / "start", task, walls), Box(scratch / "solved", task, walls)
    await start.lay_out()
    if (await start.check()).code == 0:
        raise InputError(f"The check of {task.name} passes before any work; make it fail there.")
    await solved.lay_out(solved=True)
    if failure := (await solved.check()).failure("The check"):
        last = one_line(" ".join(failure.detail.split())[-300:], 300) or "no output"
        raise InputError(f"{failure.cause} on the solution of {task.name} ({last}); correct it.")
