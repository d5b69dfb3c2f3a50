"""A repository's branches: which are Dexter's, which is the main line, and where each is in use."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from dexter.autonomy.recovery_note import OURS
from dexter.autonomy.repository import Repository
from dexter.system.errors import InputError
from dexter.system.git_command import Git
from dexter.system.text import one_line

HEADS = "refs/heads/"
SELECTED = "selected-"
ORIGIN = "origin/"
_ORIGIN = f"refs/remotes/{ORIGIN}"
_USUAL_MAINS = ("main", "master", "trunk", "develop")
_FORMAT = "--format=%(refname)%00%(objectname)%00%(symref)%00%(worktreepath)%00"


def is_dexters(branch: str) -> bool:
    return branch.startswith((OURS, SELECTED))


def git_of(repository: Repository) -> Git:
    """For reading history."""
    return Git(repository.checkout, variables={"GIT_NO_REPLACE_OBJECTS": "1"})


class Branches(Struct, frozen=True):
    tips: dict[str, str]
    """The most recently changed first."""
    places: dict[str, Path]
    """The checkout of each that has one."""
    current: str | None
    """It may have no commit yet."""
    head: str | None
    origins: dict[str, str]
    """The tips of the remote `origin`."""
    usual: tuple[str, ...]
    """The names that the main line is likely to have."""

    @classmethod
    async def of(cls, repository: Repository) -> "Branches":
        git, tips, places, origins, usual = git_of(repository), {}, {}, {}, []
        listing = await git.run("for-each-ref", "--sort=-committerdate", _FORMAT, HEADS, _ORIGIN)
        for entry in os.fsdecode(listing).split("\0\n")[:-1]:
            ref, commit, target, place = entry.split("\0")
            if ref == f"{_ORIGIN}HEAD":
                usual.append(target.removeprefix(_ORIGIN))
            elif ref.startswith(_ORIGIN):
                origins[ref.removeprefix(_ORIGIN)] = commit
            else:
                tips[name := ref.removeprefix(HEADS)] = commit
                if place:
                    places[name] = Path(place)
        current = (await _answer(git, "symbolic-ref", "-q", "HEAD")).removeprefix(HEADS) or None
        if current:
            places[current] = repository.checkout
        usual += (await _answer(git, "config", "init.defaultBranch"), *_USUAL_MAINS)
        head = tips.get(current) if current else await git.commit_of("HEAD")
        likely = tuple(name for name in usual if name and not is_dexters(name))
        return cls(tips, places, current, head, origins, likely)

    @property
    def every(self) -> dict[str, str]:
        """The tips, and then those that only `origin` has, as a fresh clone does."""
        return self.tips | {name: at for name, at in self.origins.items() if name not in self.tips}

    def named(self, given: str) -> str:
        """Raises `InputError` unless there is such a branch."""
        if name := self.find(given):
            return name
        raise InputError(f"There is no branch {one_line(given)}; `dexter timeline` shows them.")

    def find(self, given: str) -> str | None:
        """Among `every`. One that only `origin` has may be given as `origin/NAME`."""
        name, every = given.strip().removeprefix(HEADS), self.every
        spellings = {ORIGIN + each: each for each in every if each not in self.tips}
        spellings |= {each: each for each in every}
        alike = {each for spelt, each in spellings.items() if spelt.lower() == name.lower()}
        return spellings.get(name) or (alike.pop() if len(alike) == 1 else None)

    def main_line(self, recorded: Iterable[str | None]) -> str | None:
        """`recorded` are the branches from which runs were started, the latest first. The answer
        may have no commit yet, and is None if there is no telling."""
        wanted = [name for name in recorded if name and not is_dexters(name)]
        others = [name for name in self.tips if not is_dexters(name)]
        likely = [*wanted[:1], *self.usual]
        known = [name for name in likely if name in self.every]
        if self.current and not is_dexters(self.current):
            known.append(self.current)
        return next(iter(known or (others if len(others) == 1 else [] if others else likely)), None)

    def require_not_elsewhere(self, branch: str, repository: Repository) -> None:
        place = self.places.get(branch, repository.checkout)
        if place != repository.checkout:
            gone = "" if place.is_dir() else ", or run `git worktree prune`"
            raise InputError(f"{branch} is checked out in {place}; leave it there first{gone}.")


async def _answer(git: Git, *words: str) -> str:
    return os.fsdecode((await git.attempt(*words)).output).strip()
