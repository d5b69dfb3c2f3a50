"""The commits that are the harness's own, and what their messages say to a program."""

import datetime
import os
import re
from typing import Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from dexter.system.documents import refuse_later
from dexter.system.errors import InputError
from dexter.system.git_command import Git
from dexter.system.text import one_line, well_formed

E = TypeVar("E")
VERSION = 1
TRAILER = "Dexter-Record: "
_SUBJECT_CHARS = 200
_IMITATION = re.compile(
    r"^dex: |^vortex\(|\[checkpoint:|dexter-record", re.IGNORECASE | re.MULTILINE
)
_TRAILER = re.compile(rf"^{TRAILER}(.*)$", re.MULTILINE)


class Envelope(Struct, frozen=True, omit_defaults=True):
    version: int
    loop: str
    run: str
    event: Raw
    agent_commits: int = 0


class Record(Struct, Generic[E], frozen=True):
    commit: str
    run: str
    event: E
    agent_commits: int = 0
    """How many commits just below it the agent made in the same attempt."""

    @property
    def base(self) -> str:
        """The revision from which its attempt started."""
        return f"{self.commit}~{self.agent_commits + 1}"


def message(
    subject: str, loop: str, run: str, event: object, marker: str = "", agent_commits: int = 0
) -> bytes:
    envelope = Envelope(VERSION, loop, run, Raw(msgspec.json.encode(event)), agent_commits)
    trailer = TRAILER + msgspec.json.encode(envelope).decode()
    parts = (one_line(well_formed(subject), _SUBJECT_CHARS), marker, trailer)
    return "\n\n".join(filter(None, parts)).encode() + b"\n"


def imitates(messages: str) -> bool:
    """Whether a person or a program could take any of these for a record."""
    return bool(_IMITATION.search(messages))


def envelope_in(text: str, commit: str) -> Envelope | None:
    if not (found := _TRAILER.findall(text)):
        return None
    refuse_later(found[-1], f"The record in commit {commit[:12]}", VERSION)
    try:
        return msgspec.json.decode(found[-1], type=Envelope)
    except (ValueError, RecursionError):
        return None


async def read(git: Git, loop: str | None, kind: object, *revisions: str) -> list[Record[E]]:
    """One loop's records along first parents, or those of all, the oldest first. `kind` is the type
    of their events, and `revisions` may hold options of `git log`."""
    listing = ("log", "-z", "--first-parent", "--no-show-signature", "--format=%H %B")
    wanted = f'--grep=^{TRAILER}.*"loop":"{loop}"' if loop else f"--grep=^{TRAILER}"
    found: list[Record[E]] = []
    for entry in reversed(await git.names(*listing, "--basic-regexp", wanted, *revisions, "--")):
        commit, _, text = entry.partition(" ")
        if (envelope := envelope_in(well_formed(text), commit)) and loop in (None, envelope.loop):
            try:
                event = msgspec.json.decode(envelope.event, type=kind)
            except ValueError as error:
                raise InputError(
                    f"The record in commit {commit[:12]} cannot be read ({error}); update Dexter."
                ) from None
            found.append(Record(commit, envelope.run, event, envelope.agent_commits))
    return found


def new_run() -> str:
    return f"{datetime.date.today()}-{os.urandom(3).hex()}"
