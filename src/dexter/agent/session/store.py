"""Finding and reading session files."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from dexter.agent.session.entries import SESSION_VERSION, Entry, Header, KnownEntry
from dexter.system import jsontext
from dexter.system.errors import InputError
from dexter.system.journal import read_lines
from dexter.system.paths import Place, session_folder
from dexter.system.text import well_formed

_MAX_HEADER_BYTES = 64 * 1024
_known = msgspec.json.Decoder(KnownEntry)
_any = msgspec.json.Decoder(Entry)
_KNOWN_TYPES = {kind.__struct_config__.tag for kind in KnownEntry.__args__}


def read_header(path: Path) -> Header:
    if not path.is_file():
        raise InputError(f"{path} is not a file; name a session file or id.")
    with path.open("rb") as file:
        line = file.read(_MAX_HEADER_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")
    try:
        fields = jsontext.loads(line[0])
        if fields["type"] != "session":
            raise ValueError
        header = msgspec.convert({"version": 1, **fields}, Header)
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path} is not a session: it lacks the header line.") from None
    if header.version != SESSION_VERSION:
        older = header.version < SESSION_VERSION
        remedy = "open it once in pi, which upgrades it" if older else "update Dexter"
        raise InputError(f"{path} is a version {header.version} session; {remedy}.")
    return header


def read_entries(path: Path) -> tuple[dict[str, Entry], int]:
    """The entries by id, in file order, and the number of lines that could not be read."""
    entries: dict[str, Entry] = {}
    damaged = 0
    last: str | None = None
    lines = read_lines(path)
    next(lines, None)
    for line in lines:
        entry, whole = _parse(line)
        damaged += not whole
        if entry is None or entry.id in entries:
            continue
        # A parent comes before its child, so this also rules out cycles.
        if entry.parent_id is not None and entry.parent_id not in entries:
            entry = replace(entry, parent_id=last)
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
            entry = jsontext.decode(line, _any)
            whole = jsontext.loads(line).get("type") not in _KNOWN_TYPES
        except (ValueError, TypeError):
            return None, False
    return (entry, whole) if entry.id else (None, False)


def sessions_in(folder: Path) -> Iterator[tuple[Path, Header]]:
    """The sessions in a folder, newest first, from their first lines alone."""
    files = [path for path in folder.glob("*.jsonl") if path.is_file()]
    for path in sorted(files, key=os.path.getmtime, reverse=True):
        try:
            yield path, read_header(path)
        except (InputError, OSError):
            continue


def latest_session(cwd: Path, folder: Path | None) -> Path | None:
    sessions = sessions_in(folder or session_folder(cwd))
    return next((path for path, header in sessions if header.cwd == well_formed(str(cwd))), None)


def find_session(reference: str, cwd: Path, folder: Path | None) -> Path:
    """A session by its path or the start of its id. This directory's sessions come first."""
    if "/" in reference or reference.endswith(".jsonl"):
        return Path(reference).expanduser().absolute()
    for folders in ([folder or session_folder(cwd)], Place.SESSIONS.path.glob("*")):
        sessions = (session for place in folders for session in sessions_in(place))
        found = [path for path, header in sessions if reference and header.id.startswith(reference)]
        if len(found) > 1:
            raise InputError(f"{len(found)} session ids start with {reference!r}; give more of it.")
        if found:
            return found[0]
    raise InputError(f"No session id starts with {reference!r}; give the file's path.")
