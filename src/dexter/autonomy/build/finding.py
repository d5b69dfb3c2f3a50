"""Which build a command means: one to resume, or a new one."""

import datetime
import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from dexter.autonomy import records, trees
from dexter.autonomy.build import events, layout
from dexter.autonomy.build.events import LOOP, Event, Started
from dexter.autonomy.checking_files import is_test
from dexter.autonomy.flight import Flight
from dexter.autonomy.records import Envelope, Record
from dexter.autonomy.site import Site
from dexter.autonomy.workspace import require_clean
from dexter.guard.places import Places
from dexter.system.errors import InputError
from dexter.system.files import read_user_text
from dexter.system.git_command import Git
from dexter.system.text import listed, well_formed

MAX_FIRST_FILES = 200
"""In a repository with no commit, the files that are there make the first."""
_RUN = re.compile(r"\d{4}-\d\d-\d\d-[0-9a-f]{6}")
_RESUMABLE = re.compile(rf"dex/{_RUN.pattern}|selected-(?!.*-aside-).*")
_NOT_CODE = re.compile(r"(^|/)(\.[^/]*(/.*)?|licen[cs]e[^/]*|[^/]*\.(md|txt|rst))$", re.IGNORECASE)


class Goal(Struct, frozen=True):
    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> "Goal":
        if not (text := read_user_text(path, layout.MAX_DOCUMENT_BYTES).strip()):
            raise InputError(f"{path} is empty; write in it what is to be built.")
        return cls(path.parent.resolve() / path.name, text + "\n")

    @property
    def digest(self) -> str:
        return hashlib.sha256(" ".join(self.text.split()).encode()).hexdigest()[:12]


class Found(Struct, frozen=True):
    branch: str
    started: Record[Event]
    is_new: bool = False


async def history(git: Git, started: Record[Event], tip: str) -> list[Record[Event]]:
    later: list[Record[Event]] = await records.read(git, LOOP, Event, f"{started.commit}..{tip}")
    return [started, *(record for record in later if record.run == started.run)]


async def start_of(git: Git, tip: str) -> Record[Event] | None:
    """Of the latest build below that commit."""
    latest = ("-1", "--all-match", '--grep="type":"started"', tip)
    found: list[Record[Event]] = await records.read(git, LOOP, Event, *latest)
    good = (r for r in found if isinstance(r.event, Started) and _is_sound(r.run, r.event))
    return next(good, None)


async def resumable(site: Site, goal: Goal | None) -> Found | None:
    """That of the branch that is checked out, else the newest for this goal and folder."""
    git, current = site.checkout.git, (await site.checkout.status()).branch
    words = (
        "for-each-ref",
        "--sort=-committerdate",
        "--format=%(refname:lstrip=2)",
        "refs/heads/dex",
    )
    branches = [current or "", *(await git.text(*words)).split("\n")]
    for branch in filter(_RESUMABLE.fullmatch, branches):
        tip = await Flight(site.repository, branch).left_behind()
        if started := await start_of(
            git, (tip and await git.commit_of(tip)) or f"refs/heads/{branch}"
        ):
            event = started.event
            assert isinstance(event, Started)
            same = event.folder == site.folder and (goal is None or goal.digest == event.goal)
            if same or branch == current:
                return Found(branch, started)
    return None


async def new_build(site: Site, goal: Goal, worktree: bool) -> Found:
    """Its first record, on no branch yet."""
    git, top, status = site.checkout.git, site.checkout.top, await site.checkout.status()
    own = str(goal.path.relative_to(top)) if goal.path.is_relative_to(top) else None
    if status.head and not worktree:
        site.checkout.require_no_operation()
        require_clean(status, lambda path: path == own)
    elif not status.head:
        _require_fit_for_a_first_commit(status.changed, top)
    tree = (
        await trees.tree_of(git, status.head or "HEAD")
        if worktree
        else (await site.checkout.snapshot()).tree
    )
    entry = {site.folder + layout.GOAL: await trees.file_entry(git, goal.text.encode())}
    names = await git.names("ls-tree", "-r", "-z", "--name-only", tree)
    inside = [name for name in names if name.startswith(site.folder) and name != own]
    event = Started(
        goal=goal.digest,
        folder=site.folder,
        main=status.branch and well_formed(status.branch),
        new_project=all(_NOT_CODE.search(name) or is_test(name) for name in inside),
    )
    run = f"{datetime.date.today()}-{os.urandom(3).hex()}"
    envelope = Envelope(records.VERSION, LOOP, run, Raw(msgspec.json.encode(event)))
    message = records.message(*events.heading(event), envelope)
    commit = await trees.commit(git, await trees.edited(git, tree, entry), message, status.head)
    return Found(f"dex/{run}", Record(commit, run, event), is_new=True)


def _require_fit_for_a_first_commit(names: Iterable[str], top: Path) -> None:
    names, places = list(names), Places(top)
    unfit = [name for name in names if name.endswith("/") or places.holds_keys(top / name)]
    if unfit or len(names) > MAX_FIRST_FILES:
        raise InputError(
            f"{top} has no commit, and holds {listed(unfit or names)}; commit what belongs to the "
            "project and ignore the rest."
        )


def _is_sound(run: str, event: Started) -> bool:
    """Both become parts of paths, and a clone's records are anybody's."""
    folder = event.folder
    inside = not folder or (
        folder.endswith("/") and not {"", "..", ".git"} & set(folder.split("/")[:-1])
    )
    return inside and bool(_RUN.fullmatch(run))
