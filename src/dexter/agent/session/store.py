"""Finding and reading session files."""

import codecs
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from dexter.agent.session.entries import (
    SESSION_VERSION,
    AnyMessage,
    Compaction,
    Entry,
    Header,
    KnownEntry,
    MessageEntry,
)
from dexter.ai.messages import AssistantMessage
from dexter.system import jsontext
from dexter.system.documents import refuse_later
from dexter.system.errors import InputError
from dexter.system.paths import Place, session_folder
from dexter.system.text import well_formed

_MAX_HEADER_BYTES = 64 * 1024
_known = msgspec.json.Decoder(KnownEntry)
_KNOWN_TYPES = {kind.__struct_config__.tag for kind in KnownEntry.__args__}
_KNOWN_ROLES = {kind.__struct_config__.tag for kind in AnyMessage.__args__}


def read_header(path: Path) -> Header:
    if not os.path.isfile(path):
        raise InputError(f"{path} is not a file; name a session file or id.")
    try:
        with path.open("rb") as file:
            start = file.read(_MAX_HEADER_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check its permissions.") from None
    try:
        fields = jsontext.loads(start.partition(b"\n")[0])
        if fields["type"] != "session":
            raise ValueError
        refuse_later(fields, path, SESSION_VERSION)
        header = msgspec.convert({"version": 1, **fields}, Header)
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path} lacks the header line of a session; name another file.") from None
    if header.version < SESSION_VERSION:
        remedy = "open it once in pi, which upgrades it"
        raise InputError(f"{path} is a version {header.version} session; {remedy}.")
    return header


def read_entries(lines: Iterable[bytes]) -> tuple[dict[str, Entry], int]:
    """The entries by id, in file order, and the number of lines that could not be read."""
    entries: dict[str, Entry] = {}
    heirs: dict[str, str] = {}  # the first child of each entry that was lost
    damaged = 0
    last: str | None = None
    for line in lines:
        entry, whole = _parse(line)
        damaged += not whole
        if entry is None or entry.id in entries:
            continue
        # A parent comes before its child, so this also rules out cycles.
        if entry.parent_id is not None and entry.parent_id not in entries:
            heirs.setdefault(entry.parent_id, entry.id)
            entry = replace(entry, parent_id=last)
        if isinstance(entry, Compaction) and entry.first_kept_entry_id in heirs:
            entry = replace(entry, first_kept_entry_id=heirs[entry.first_kept_entry_id])
        entries[entry.id] = entry
        last = entry.id
    return entries, damaged


def _parse(line: bytes) -> tuple[Entry | None, bool]:
    """An entry, and whether nothing of it was lost."""
    try:
        entry: Entry = jsontext.decode(line, _known)
        whole = True
    except ValueError:
        try:
            entry, whole = _salvage(jsontext.loads(line))
        except ValueError:
            return None, False
    return (entry, whole) if entry.id else (None, False)


def _salvage(fields: object) -> tuple[Entry, bool]:
    """What can be had of a line that is JSON but fits no entry: at least its place in the tree."""
    match fields:
        case {"type": "message", "message": {"role": "assistant", **reply}, **rest}:
            # JavaScript writes a cost that is NaN as null, which is no reason to lose the reply.
            foreign = False
            with suppress(ValueError):
                message = msgspec.convert({**reply, "usage": {}}, AssistantMessage)
                return msgspec.convert({**rest, "message": message}, MessageEntry), True
        case {"type": "message", "message": {"role": str(role)}}:
            foreign = role not in _KNOWN_ROLES
        case {"type": str(kind)}:
            foreign = kind not in _KNOWN_TYPES
        case _:
            foreign = False
    return msgspec.convert(fields, Entry), foreign


def sessions_in(folder: Path) -> Iterator[tuple[Path, Header]]:
    """The sessions in a folder, newest first, from their first lines alone."""
    dated = []
    for path in folder.glob("*.jsonl"):
        with suppress(OSError):
            dated.append((path.stat().st_mtime_ns, path))
    for _, path in sorted(dated, reverse=True):
        with suppress(InputError):
            yield path, read_header(path)


def sessions_of(cwd: Path, folder: Path | None) -> Iterator[tuple[Path, Header]]:
    """Those that work in `cwd`, newest first. `folder` is one that the user chose for sessions."""
    sessions = sessions_in(folder or session_folder(cwd))
    return ((path, header) for path, header in sessions if header.cwd == well_formed(str(cwd)))


def latest_session(cwd: Path, folder: Path | None) -> Path | None:
    return next((path for path, _ in sessions_of(cwd, folder)), None)


def find_session(reference: str | Path, cwd: Path, folder: Path | None) -> Path:
    """A session by its path or the start of its id. This directory's sessions come first."""
    if isinstance(reference, Path) or "/" in reference or reference.endswith(".jsonl"):
        return Path(os.path.expanduser(reference)).absolute()
    for folders in ([folder or session_folder(cwd)], Place.SESSIONS.path.glob("*")):
        ids = {path: header.id for place in folders for path, header in sessions_in(place)}
        found = [path for path, id in ids.items() if reference and id.startswith(reference)]
        found = [path for path in found if ids[path] == reference] or found
        if len(found) > 1:
            raise InputError(
                f"{len(found)} session ids start with {reference!r}; give more of it, or the path."
            )
        if found:
            return found[0]
    raise InputError(f"No session id starts with {reference!r}; give the file's path.")
