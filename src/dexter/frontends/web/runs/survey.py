"""A repository's branches, and what has become of the commits that were reported on. However many
runs there are, it takes a few calls of git, and none while no branch changes."""

import re
from collections.abc import Iterable

from msgspec import Struct

from dexter.autonomy.build import events, finding
from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline import steps
from dexter.autonomy.timeline.branches import Branches, git_of, is_dexters
from dexter.frontends.web.refs import refs_stamp
from dexter.frontends.web.runs.run import Fate
from dexter.system.git_command import Git

_SQUASH = re.compile(r"Squash (\S+) into \S+")
_HASH = re.compile(r"[0-9a-f]{40,64}")


class Survey(Struct, frozen=True):
    tips: dict[str, str]
    main: str | None
    """The main line's commit."""
    builds: dict[str, str]
    """The run of each branch that a build can go on from."""
    times: dict[str, int]
    """Of commits, in epoch milliseconds."""
    unmerged: set[str]
    squashed: dict[str, int]
    """When each branch was last promoted as one commit."""

    def fate(self, branch: str, commit: str | None, may_merge: bool = True) -> Fate | None:
        if may_merge and is_dexters(branch) and commit in self.times:
            squashed = self.squashed.get(branch, -1) >= self.times[commit]
            if squashed or commit not in self.unmerged:
                return "merged"
        if branch not in self.tips:
            return "removed"
        return "moved" if commit and commit != self.tips[branch] else None


_known: dict[Repository, tuple[object, Survey]] = {}


async def survey(repository: Repository, reported: frozenset[str]) -> Survey:
    """`reported` are the commits of which reports are true. Raises `DexterError`."""
    stamp = refs_stamp(repository), reported
    if (known := _known.get(repository)) is None or known[0] != stamp:
        _known[repository] = known = stamp, await _survey(repository, reported)
    return known[1]


async def _survey(repository: Repository, reported: Iterable[str]) -> Survey:
    git, branches = git_of(repository), await Branches.of(repository)
    tips = branches.every
    ours = {name: tip for name, tip in tips.items() if is_dexters(name)}
    main = tips.get(branches.main_line([]) or "")
    beyond = [f"^{main}"] if main else []
    starts = await steps.read(git, [*ours.values(), *beyond], '--grep="main":"')
    named = {step.main for step in starts if step.main and not is_dexters(step.main)}
    mains = {tips[name] for name in named if name in tips} | ({main} if main else set())
    wanted = {*ours.values(), *filter(_HASH.fullmatch, reported)}
    found = await steps.read(git, [*wanted], "--no-walk", "--ignore-missing")
    times = {step.commit: step.time * 1000 for step in found}
    given = "".join(f"{line}\n" for line in (*times, *(f"^{each}" for each in mains))).encode()
    unmerged = set((await git.text("rev-list", "--stdin", given=given)).split()) if times else set()
    since = min((times[commit] for commit in unmerged & times.keys()), default=None)
    runs = {step.commit: step.run for step in found if step.loop == events.LOOP}
    builds = {
        name: run
        for name, tip in ours.items()
        if finding.RESUMABLE.fullmatch(name) and (run := await _run_on(git, name, tip, runs))
    }
    squashed = await _squashes(git, mains, since) if since is not None else {}
    return Survey(tips, main, builds, times, unmerged & times.keys(), squashed)


async def _run_on(git: Git, branch: str, tip: str, runs: dict[str, str | None]) -> str | None:
    """Only a name that is fit for a folder."""
    if branch.startswith("dex/"):
        return branch.removeprefix("dex/")
    if (run := runs.get(tip)) and finding.RESUMABLE.fullmatch(home := f"dex/{run}"):
        return home.removeprefix("dex/")
    started = await finding.start_of(git, tip)
    return started.run if started else None


async def _squashes(git: Git, mains: set[str], since: int) -> dict[str, int]:
    found = await steps.read(git, [*mains], "--grep=^Squash ", f"--max-age={since // 1000}")
    subjects = ((_SQUASH.fullmatch(step.subject), step.time) for step in reversed(found))
    return {subject[1]: time * 1000 for subject, time in subjects if subject}
