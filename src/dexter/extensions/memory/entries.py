"""What may become an entry, and how much a file may hold."""

from collections.abc import Callable, Sequence

from dexter.extensions.memory.store import MemoryFile, joined, split
from dexter.guard.learnt import objection
from dexter.system.errors import InputError


def fault(entry: str, mask: Callable[[str], str]) -> str | None:
    """Why it cannot be kept, as the words after "it"."""
    return objection(entry) or ("holds a secret" if mask(entry) != entry else None)


def new_entry(text: str, file: MemoryFile, mask: Callable[[str], str]) -> str:
    """The text as it will be stored. Raises `InputError`."""
    entry = text.replace("\r\n", "\n").replace("\r", "\n").strip()
    if not entry:
        raise InputError("The entry is empty; give the text to remember.")
    if len(entry) > file.max_chars:
        raise InputError(
            f"All of {file.path.name} holds {file.max_chars:,} characters; shorten the entry."
        )
    if split(entry) != (entry,):
        raise InputError("A line with only § ends an entry; add one entry at a time.")
    if reason := fault(entry, mask):
        raise InputError(f"The entry is not saved, since it {reason}; leave that out.")
    return entry


def spliced(
    file: MemoryFile, entries: Sequence[str], at: int, entry: str | None
) -> tuple[str, ...]:
    """With `entry` in the place `at`, which may be past the end. None removes what is there. A file
    that is over its cap may still shrink."""
    others = [*entries[:at], *entries[at + 1 :]]
    if entry and entry not in others:
        others.insert(at, entry)
    size = len(joined(others))
    if size > max(file.max_chars, len(joined(entries))):
        raise InputError(
            f"{file.path.name} would hold {size:,} characters and takes {file.max_chars:,}; "
            "shorten or remove an entry first."
        )
    return tuple(others)


def fullness(file: MemoryFile, entries: Sequence[str]) -> str:
    return f"{len(joined(entries)):,} of {file.max_chars:,} characters"
