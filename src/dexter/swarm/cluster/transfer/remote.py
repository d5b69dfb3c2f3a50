"""The git remote through which a run travels. Only refs under `refs/dexter/runs/` change there,
and none here: git is given an address and hashes, never a remote's name."""

import asyncio
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.guard.environment import command_environment
from dexter.guard.places import Places, Zone, real
from dexter.system.errors import DexterError, InputError
from dexter.system.git_command import Git, GitTooSlow, Ran
from dexter.system.git_syntax import config_variables
from dexter.system.text import bare_urls, one_line

RUNS = "refs/dexter/runs/"
RETRY_SECONDS: tuple[float, ...] = (1, 2, 4, 8, 15, 30, 30, 30)
"""The waits between tries, once a run is under way."""
ANSWER_SECONDS = 60
MAX_ADDRESS_CHARS = 2048
_ALIAS = "dexter-via"
_RUN = re.compile(r"(?!.*\.(\.|lock$))\w[\w.-]{0,199}", re.ASCII)
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_URL = re.compile(r"(.*?)://(?:([^/]*)@)?([^/]*)(.*)")
_HOST = re.compile(r"(\[.*\]|[^:]*)(:\d*)?")
_PASSED = ("GIT_ASKPASS", "GIT_PROXY_COMMAND", "GIT_ALLOW_PROTOCOL")
_NO_PROMPT = {"SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
_OPTIONS = ("push.pushOption=", "push.negotiate=false", "fetch.writeCommitGraph=false")
_PUSH = ("push", "--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_FETCH = (
    *("fetch", "--quiet", "--stdin", "--no-write-fetch-head", "--no-tags", "--no-prune"),
    *("--no-prune-tags", "--no-recurse-submodules"),
)
_RUNNING_NOTHING = (
    f"--receive-pack=git -c core.hooksPath={os.devnull} -c core.alternateRefsCommand=true"
    " -c receive.autogc=false receive-pack"
)
_REFUSAL = re.compile(r"^!\t.*\t(.*)", re.MULTILINE)
_FOR_GOOD = re.compile(r"not our ref|unadvertised object|couldn't find remote ref")


class RemoteFailed(DexterError):
    """It is down, or it refuses."""


class Missing(RemoteFailed):
    """It no longer has what was asked for, so there is no use in asking again."""


class Remote:
    def __init__(self, git: Git, address: str, *, rewritten: bool = False) -> None:
        """If git's `insteadOf` has `rewritten` the address, it does not do so again."""
        self.url = _without_credentials(address)
        self._address = f"{_ALIAS}:" if rewritten else address
        rules = (f"url.{address}.{rule}" for rule in ("insteadOf", "pushInsteadOf") if rewritten)
        aliases = config_variables(os.environ, dict.fromkeys(rules, self._address))
        passed = {name: os.environ[name] for name in _PASSED if name in os.environ}
        self._git = replace(
            git,
            environment=command_environment(Credentials(Providers({})), git.cwd),
            variables={**git.variables, **passed, **_NO_PROMPT, **aliases},
            options=[*git.options, *_OPTIONS],
        )
        self._push = [*_PUSH, *[_RUNNING_NOTHING] * _agents_can_write(address, git.cwd)]

    @classmethod
    async def named(cls, git: Git, via: str) -> "Remote":
        """By name, URL or path. It is read where it is pushed to, which may be a fork."""
        if not via.strip() or not via.isprintable() or len(via) > MAX_ADDRESS_CHARS:
            raise InputError("--via is not a remote's name, URL or path; give one, such as origin.")
        alias = config_variables(os.environ, {f"remote.{_ALIAS}.url": via})
        asking = replace(git, variables={**git.variables, **alias})
        lines = re.findall(r"^(.*?)\t(.*) \(push\)$", await asking.text("remote", "-v"), re.M)
        known = dict(reversed(lines))
        address = known.get(via) or known[_ALIAS]
        if ":" not in address.partition("/")[0]:
            start = git.cwd if via in known else Path.cwd()
            address = str(real(start / os.path.expanduser(address)))
            if not any(map(os.path.exists, (address, f"{address}.git"))):
                names = ", ".join(sorted(known.keys() - {_ALIAS})) or "it has none"
                raise InputError(
                    f"--via {one_line(via)} leads to no repository; give a URL, a path or one of "
                    f"this checkout's remotes ({names})."
                )
        return cls(git, address, rewritten=True)

    async def push(
        self, run: str, kind: Literal["shipment", "parcel"], commit: str, patient: bool = True
    ) -> None:
        words = (*self._push, "--", self._address, f"{commit}:{folder_of(run)}{kind}/{commit}")
        await self._run("push to", *words, patient=patient)

    async def fetch(self, commits: Iterable[str], having: str = "", patient: bool = True) -> None:
        """No ref keeps them. `having` is a commit whose files need not come again."""
        tip = [f"--negotiation-tip={checked(having)}"] if having else []
        wanted = "".join(f"{checked(commit)}\n" for commit in commits).encode()
        words = (*_FETCH, *tip, "--", self._address)
        await self._run("fetch from", *words, given=wanted, patient=patient)

    async def runs(self, patient: bool = False) -> dict[str, bool]:
        """Those that have refs, and whether each still has its shipment."""
        words = ("ls-remote", "--refs", "--", self._address, f"{RUNS}*")
        listing = await self._run("reach", *words, patient=patient, seconds=ANSWER_SECONDS)
        found = set(re.findall(rf"\t{RUNS}([^/\n]+)/(shipment|parcel)/", listing))
        return {run: (run, "shipment") in found for run, _ in found if _RUN.fullmatch(run)}

    async def remove(self, run: str) -> None:
        """The shipment goes first, so a parcel that comes too late to be listed is known by its
        sender to be stray. If that dies first, it goes with the next run's refs."""
        await self._prune(f"{folder_of(run)}shipment/")
        await self.remove_strays()

    async def remove_strays(self, runs: dict[str, bool] | None = None) -> None:
        for run, alive in (await self.runs() if runs is None else runs).items():
            if not alive:
                await self._prune(folder_of(run))

    async def _prune(self, folder: str) -> None:
        """One push for any number of refs. Unless it is atomic, the remote rewrites its packed
        refs for each; but not every remote can do that, and another may be deleting them too."""
        words = ("--prune", "--", self._address, f"refs/dexter/nothing/*:{folder}*")
        try:
            await self._run("remove refs from", *self._push, "--atomic", *words)
        except RemoteFailed:
            await self._run("remove refs from", *self._push, *words)

    async def _run(
        self, doing: str, *words: str, given: bytes = b"", patient: bool = False, seconds: float = 0
    ) -> str:
        git, waits = replace(self._git, seconds=seconds or self._git.seconds), [*RETRY_SECONDS]
        while True:
            try:
                ran = await git.attempt(*words, given=given)
            except GitTooSlow:
                ran = Ran(1, b"", f"no answer in {git.seconds:g} s")
            if not ran.code or "No refs in common" in ran.complaints:
                return os.fsdecode(ran.output)
            if _FOR_GOOD.search(ran.complaints):
                raise Missing(
                    f"{one_line(self.url)} has lost a part of the run ({_cause(ran)}); run the "
                    f"task again, and leave {RUNS} there alone meanwhile."
                )
            if not (patient and waits):
                raise RemoteFailed(
                    f"Cannot {doing} {one_line(self.url)} ({_cause(ran)}); check that it is up, "
                    f"and that git can read and write {RUNS} there without a prompt."
                )
            await asyncio.sleep(waits.pop(0))


def folder_of(run: str) -> str:
    if not _RUN.fullmatch(run):
        raise InputError(f"{one_line(run)!r} cannot name a run; use letters, digits and `-`.")
    return f"{RUNS}{run}/"


def checked(commit: str) -> str:
    """Anything else, git could take for a refspec or an option."""
    if not _HASH.fullmatch(commit):
        raise DexterError(f"{one_line(commit)!r} is not a commit's hash; update Dexter everywhere.")
    return commit


def _cause(ran: Ran) -> str:
    """Git's own last word is the same for any failure of ssh or of a hook."""
    said = bare_urls(ran.complaints).strip().splitlines()[:1]
    return one_line("; ".join([*_REFUSAL.findall(os.fsdecode(ran.output))[:1], *said]), 300)


def _without_credentials(address: str) -> str:
    """Over ssh the user's name is no secret, and is needed. Elsewhere it is often a token."""
    if not (url := _URL.fullmatch(address)):
        return address
    scheme, user, host, path = url.groups("")
    if not _HOST.fullmatch(host):
        raise InputError("The remote's URL has a wrong port or password; write `/` in it as %2F.")
    if "ssh" in scheme:
        return f"{scheme}://{user and user.partition(':')[0] + '@'}{host}{path}"
    return address if scheme == "file" else f"{scheme}://{host}{re.split('[?#]', path)[0]}"


def _agents_can_write(address: str, cwd: Path) -> bool:
    """The hooks of a remote on this machine would run as our own children, outside any sandbox."""
    path = Path(address.removeprefix("file://"))
    return path.is_absolute() and Places(cwd).zone(real(path)) in (Zone.PROJECT, Zone.TEMPORARY)
