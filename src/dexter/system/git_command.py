"""Running git, so that neither our environment nor the repository decides what else runs."""

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct

from dexter.system import processes
from dexter.system.errors import DexterError, InputError
from dexter.system.paths import project_root
from dexter.system.text import one_line

GIT_SECONDS = 600
OWN_IDENTITY = ("user.name=Dexter", "user.email=dexter@localhost")
"""Options for commits, used where the user has set none."""
# The others say which repository, index or object store is meant, or change what git prints.
_USERS_OWN = re.compile(
    r"GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_\d+|VALUE_\d+)|(AUTHOR|COMMITTER)_(NAME|EMAIL)"
    r"|EXEC_PATH|SSH\w*|SSL_\w+|LFS_\w+)"
)
_NEEDED = ("PATH", "HOME", "XDG_CONFIG_HOME", "TMPDIR", "EMAIL", "TZ")
_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true"}
_OPTIONS = ("core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
_AUTHORING = {"commit", "commit-tree", "merge", "cherry-pick", "revert", "rebase", "stash", "tag"}
# A process has one pipe, so stderr is held back and follows a mark.
_APART = (
    'given=$1 mark=$2; shift 2; { said=$("$@" <"$given" 2>&1 >&3 3>&-); code=$?; } 3>&1; '
    'printf %s "$mark$said"; exit $code'
)


class GitMissing(InputError):
    def __init__(self) -> None:
        super().__init__("git is not on the PATH; install it.")


class GitTooSlow(DexterError):
    pass


class Ran(Struct, frozen=True):
    code: int
    output: bytes
    complaints: str

    @property
    def cause(self) -> str:
        """Of a failure, in one line. Git often follows its error with advice."""
        lines = self.complaints.strip().split("\n")
        errors = (line for line in lines if line.startswith(("fatal: ", "error: ")))
        return one_line(next(errors, lines[-1])) or f"exit code {self.code}"


class Git(Struct, frozen=True):
    """Vary one with `msgspec.structs.replace`. A command's first word is git's subcommand."""

    cwd: Path
    environment: Mapping[str, str] | None = None
    """By default, the little of ours that git needs, which holds no key."""
    variables: Mapping[str, str] = {}
    """Added as they are, such as `GIT_DIR`."""
    options: Sequence[str] = ()
    """Settings, as for `git -c`."""
    hooks: bool = False
    confine: Callable[[processes.Command], processes.Command] | None = None
    """A sandbox's. Whatever reads or writes working files can run filters, and so needs it."""
    scratch: Path | None = None
    """Where `given` is kept while git reads it. By default, the temporary folder."""
    seconds: float = GIT_SECONDS
    identities: dict[Path, list[str]] = {}
    """For each folder, the options that make up for a missing identity, once git was asked."""

    async def run(self, *words: str, given: bytes = b"") -> bytes:
        """Its output. Raises `DexterError` if it fails."""
        return (await self._expecting({0}, words, given)).output

    async def text(self, *words: str, given: bytes = b"") -> str:
        return os.fsdecode(await self.run(*words, given=given)).removesuffix("\n")

    async def names(self, *words: str) -> list[str]:
        """For a command with `-z`."""
        return split_names(await self.run(*words))

    async def succeeds(self, *words: str) -> bool:
        """For a command that says no with exit code 1. Any other failure is raised."""
        return not (await self._expecting({0, 1}, words)).code

    async def commit_of(self, revision: str) -> str | None:
        """Its hash, or None if there is no such commit."""
        words = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return (await self._expecting({0, 1}, words)).output.decode().strip() or None

    async def attempt(self, *words: str, given: bytes = b"") -> Ran:
        """Raises only `GitMissing` and `GitTooSlow`."""
        environment = self._environment()
        options = [*_OPTIONS, *(() if self.hooks else [f"core.hooksPath={os.devnull}"])]
        if words[0] in _AUTHORING and OWN_IDENTITY[0] not in self.options:
            if self.cwd not in self.identities:
                self.identities[self.cwd] = await self._missing_identity(environment)
            options += self.identities[self.cwd]
        flags = (word for option in (*options, *self.options) for word in ("-c", option))
        program = find_git(self.cwd, environment) if self.hooks else _git_on(environment["PATH"])
        argv, mark = [program, *flags, *words], os.urandom(16).hex()
        with ExitStack() as stack:
            source = os.devnull
            if given:
                file = stack.enter_context(tempfile.NamedTemporaryFile(dir=self.scratch))
                file.write(given)
                file.flush()
                source = file.name
            command = processes.posix(_APART, [source, mark, *argv])
            code, printed = await self._finish(command, environment, words[0])
        output, _, complaints = printed.rpartition(mark.encode())
        return Ran(code, output, complaints.decode(errors="replace"))

    async def _expecting(self, codes: set[int], words: Sequence[str], given: bytes = b"") -> Ran:
        if (ran := await self.attempt(*words, given=given)).code not in codes:
            raise DexterError(f"`git {words[0]}` failed in {self.cwd} ({ran.cause}).")
        return ran

    async def _finish(
        self, command: processes.Command, environment: Mapping[str, str], name: str
    ) -> tuple[int, bytes]:
        printed: list[bytes] = []
        command = self.confine(command) if self.confine else command
        process = processes.Process(command, self.cwd, environment, printed.append)
        try:
            async with asyncio.timeout(self.seconds):
                code = await process.wait()
        except TimeoutError:
            raise GitTooSlow(f"`git {name}` took over {self.seconds:g} s in {self.cwd}.") from None
        finally:
            await process.end()
        return code, b"".join(printed)

    def _environment(self) -> dict[str, str]:
        whole = self.environment is not None
        source = os.environ if self.environment is None else self.environment
        kept = {
            name: value
            for name, value in source.items()
            if _USERS_OWN.fullmatch(name) or name in _NEEDED or (whole and name[:4] != "GIT_")
        }
        if not self.hooks:  # they need the project's own programs, and speak to the user
            kept |= {"PATH": path_outside(self.cwd, kept), "LC_ALL": "C"}
        return kept | _VARIABLES | dict(self.variables)

    async def _missing_identity(self, environment: Mapping[str, str]) -> list[str]:
        ran = await self.attempt("config", "-z", "--get-regexp", r"^user\.(name|email)$")
        known = dict(entry.partition("\n")[::2] for entry in split_names(ran.output))
        known.setdefault("user.email", environment.get("EMAIL", ""))
        return [option for option in OWN_IDENTITY if not known.get(option.partition("=")[0])]


def find_git(cwd: Path, environment: Mapping[str, str] = os.environ) -> str:
    return _git_on(path_outside(cwd, environment))


def _git_on(path: str) -> str:
    if found := shutil.which("git", path=path):
        return found
    raise GitMissing


def path_outside(cwd: Path, environment: Mapping[str, str]) -> str:
    """The PATH for what runs outside the sandbox, which an agent must not have written. `/`,
    where daemons work, is nobody's project."""
    project = os.path.realpath(project_root(cwd)) + "/"  # no path starts with `//`
    folders = filter(os.path.isabs, environment.get("PATH", os.defpath).split(os.pathsep))
    outside = (f for f in folders if not f"{os.path.realpath(f)}/".startswith(project))
    return os.pathsep.join(outside) or os.defpath


def split_names(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def join_names(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\0" for name in names))
