"""What a session file says of snapshots.

The conversation is a tree, but the files have one past. So steps are read in the order of the
file, whichever branch they are on, and a rewind is a step like any other.
"""

from collections.abc import Iterable
from itertools import dropwhile
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from dexter.agent.session.entries import Custom, Entry

CHECKPOINT, REWIND = "dexter.checkpoint", "dexter.rewind"

SnapshotId = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}\Z")]
Moment = Literal["before", "between", "after"]


class Checkpoint(Struct, frozen=True):
    version: Literal[1]
    moment: Moment
    """Where it lies among the changes of one run."""
    snapshot: SnapshotId | None
    """None if it could not be taken, which ends the run's checkpoints."""


class Rewound(Struct, frozen=True):
    """Written before any file is, as the last entry of the branch that may then be left."""

    version: Literal[1]
    snapshots: tuple[SnapshotId, SnapshotId] | None
    """The files as they were and as they are to be."""
    moved: bool
    """The conversation goes elsewhere."""


class Step(Struct, frozen=True):
    """A change of the project, from one snapshot to another."""

    kind: Literal["run", "cut short", "rewind"]
    """A run that was cut short has no last snapshot, so the next one of any kind stands in."""
    start: str
    end: str | None
    """None for the present."""


class Past(Struct, frozen=True):
    steps: list[Step]
    """Oldest first."""
    failed: int = 0
    """How many runs lack a snapshot."""


def checkpoint(moment: Moment, snapshot: str | None) -> Custom:
    return Custom(CHECKPOINT, msgspec.to_builtins(Checkpoint(1, moment, snapshot)))


def rewound(snapshots: tuple[str, str] | None, moved: bool) -> Custom:
    return Custom(REWIND, msgspec.to_builtins(Rewound(1, snapshots, moved)))


def is_record(entry: Entry) -> bool:
    return isinstance(entry, Custom) and entry.custom_type in (CHECKPOINT, REWIND)


def rewinds(entries: Iterable[Entry]) -> list[tuple[Entry, Rewound]]:
    """Newest first."""
    return [(e, record) for e in entries if isinstance(record := _read(e), Rewound)][::-1]


def of_rewind(record: Rewound) -> Past:
    return Past([Step("rewind", *record.snapshots)] if record.snapshots else [])


def since(entries: Iterable[Entry], first: str) -> Past:
    """What began with the entry `first`, a prompt or a rewind, or after it."""
    rest = dropwhile(lambda entry: entry.id != first, entries)
    steps: list[Step] = []
    failed = run_start = 0
    start: str | None = None
    for record in map(_read, rest):
        match record:
            case Rewound(snapshots=(before, after)):
                steps += [Step("cut short", start, before)] if start else []
                steps.append(Step("rewind", before, after))
                start = None
            case Checkpoint(moment="before", snapshot=None):
                failed += 1
            case Checkpoint(snapshot=None):
                del steps[run_start:]
                start, failed = None, failed + 1
            case Checkpoint(moment=moment, snapshot=snapshot):
                if start:
                    steps.append(
                        Step("cut short" if moment == "before" else "run", start, snapshot)
                    )
                if moment == "before":
                    run_start = len(steps)
                start = None if moment == "after" else snapshot
            case _:
                pass
    return Past(steps + ([Step("cut short", start, None)] if start else []), failed)


def _read(entry: Entry) -> Checkpoint | Rewound | None:
    if not (isinstance(entry, Custom) and is_record(entry)):
        return None
    try:
        if entry.custom_type == REWIND:
            return msgspec.convert(entry.data, Rewound)
        return msgspec.convert(entry.data, Checkpoint)
    except ValueError:  # damaged, or a later version's
        return Checkpoint(1, "before", None)
