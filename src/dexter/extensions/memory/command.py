"""`/memory`."""

import re
from collections.abc import Sequence

from dexter.extensions.memory.entries import fault, fullness, new_entry, spliced
from dexter.extensions.memory.store import TARGETS, Contents, MemoryFile, joined
from dexter.guard.masking import Mask
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.parent import Parent
from dexter.system.errors import InputError
from dexter.system.text import printable, visible

MAX_SHOWN = 200
"""Entries of one file."""
_USAGE = "/memory [user] add TEXT, edit N [TEXT], remove N or accept"
_FORM = re.compile(
    r"(?P<user>user(?:\s+|$))?"
    r"(?:(?P<accept>accept)|add\s+(?P<new>.+)|remove\s+(?P<gone>[0-9]{1,6})"
    r"|edit\s+(?P<number>[0-9]{1,6})(?:\s+(?P<text>.+))?)?",
    re.IGNORECASE | re.DOTALL,
)
_ABOUT = {"memory": "this repository", "user": "you"}
_LATER = "It applies from the next session."


async def run(text: str, api: ExtensionAPI) -> str:
    if not (form := _FORM.fullmatch(text)):
        raise InputError(f"Use {_USAGE}; /memory alone shows the entries with their numbers.")
    parent = Parent(api.session)
    await parent.load_secrets()
    files = [MemoryFile(target, api.session.cwd) for target in TARGETS]
    files, mask = files[1:] if form["user"] else files, parent.mask
    file, number = files[0], form["number"] or form["gone"]
    try:
        if form["accept"]:
            return _accept(files, mask)
        if form["number"] and not form["text"]:
            return _draft(file, int(number), api, mask)
        if number or form["new"]:
            entry = None if form["gone"] else new_entry(form["new"] or form["text"], file, mask)
            return _change(file, int(number) if number else None, entry, mask)
    except OSError as error:
        raise InputError(f"Cannot change {error.filename}: {error.strerror}.") from error
    return "\n\n".join([*(_listing(file, mask) for file in files), f"To change it: {_USAGE}."])


def _listing(file: MemoryFile, mask: Mask) -> str:
    try:
        contents = file.read()
    except InputError as error:
        return f"{file.path.name} is left out: {error}"
    entries = contents.entries
    size = fullness(file, entries) if entries else "nothing yet"
    lines = [f"About {_ABOUT[file.target]}: {size}", visible(str(file.path))]
    if not contents.trusted:
        lines.append(
            "Untrusted: it was changed outside Dexter. If it is right, run /memory accept."
        )
    for number, entry in enumerate(entries[:MAX_SHOWN], 1):
        shown = visible(mask(entry)[: file.max_chars]).replace("\n", "\n     ")
        lines.append(f"{number:3}. {shown}")
    if len(entries) > MAX_SHOWN:
        lines.append(f"And {len(entries) - MAX_SHOWN:,} more.")
    return "\n".join(lines)


def _draft(file: MemoryFile, number: int, api: ExtensionAPI, mask: Mask) -> str:
    start = f"/memory {'user ' * (file.target == 'user')}edit {number}"
    if not api.ui.interactive:
        raise InputError(f"There is no editor here; give the new text, as in {start} TEXT.")
    entries = file.read().entries
    api.ui.set_draft(f"{start} {printable(mask(entries[_index(file, entries, number)]))}")
    return ""


def _change(file: MemoryFile, number: int | None, entry: str | None, mask: Mask) -> str:
    """It quotes what went, since another agent may have moved the numbers meanwhile."""
    gone: list[str] = []

    def edit(contents: Contents) -> Contents:
        entries = contents.entries
        at = len(entries) if number is None else _index(file, entries, number)
        gone.extend(entries[at : at + 1])
        return Contents(spliced(file, entries, at, entry), contents.trusted)

    after = file.change(edit, "user")
    done = f"{file.path.name} now holds {fullness(file, after.entries)}. {_LATER}"
    return "\n".join([done, *(f"The entry was: {visible(mask(old))}" for old in gone)])


def _accept(files: Sequence[MemoryFile], mask: Mask) -> str:
    changed = [(file, seen) for file in files if not (seen := file.read()).trusted]
    for file, seen in changed:
        _require_acceptable(file, seen.entries, mask)
    for file, seen in changed:
        _vouch(file, seen)
    if not changed:
        return "Nothing was changed outside Dexter, so there is nothing to accept."
    return "\n\n".join([f"Accepted. {_LATER}", *(_listing(file, mask) for file, _ in changed)])


def _require_acceptable(file: MemoryFile, entries: Sequence[str], mask: Mask) -> None:
    if len(joined(entries)) > file.max_chars:
        raise InputError(f"{file.path} holds {fullness(file, entries)}; shorten it first.")
    for number, entry in enumerate(entries, 1):
        if reason := fault(entry, mask):
            raise InputError(f"Entry {number} of {file.path} {reason}; change or remove it first.")


def _vouch(file: MemoryFile, seen: Contents) -> None:
    """For what was checked, and nothing that came since."""
    file.change(lambda now: Contents(now.entries) if now == seen else now, "user")


def _index(file: MemoryFile, entries: Sequence[str], number: int) -> int:
    if not 1 <= number <= len(entries):
        raise InputError(f"{file.path.name} has no entry {number}; see the numbers with /memory.")
    return number - 1
