"""Parts of a session as its file has them, with the kinds and fields that we do not interpret."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from dexter.agent.session.entries import Entry
from dexter.agent.session.log import SessionLog
from dexter.system import jsontext
from dexter.system.journal import read_lines
from dexter.system.jsontext import JsonObject

_OBJECT = msgspec.json.Decoder(JsonObject)


def as_written(log: SessionLog, entries: Iterable[Entry]) -> list[JsonObject]:
    """A parent that was lost is replaced, as in `log.entries`."""
    written: dict[str, JsonObject] = {}
    for line in read_lines(log.path) if log.path and log.saved else log._unwritten:
        with suppress(ValueError, TypeError, KeyError):
            fields = jsontext.decode(line, _OBJECT)
            written.setdefault(fields["id"], fields)
    return [
        (written.get(entry.id) or msgspec.to_builtins(entry)) | {"parentId": entry.parent_id}
        for entry in entries
    ]


def branched(log: SessionLog, leaf: str | None, cwd: Path) -> SessionLog:
    """A new session beside `log`, with only the entries from the root to `leaf`."""
    kept = list(log.back_from(leaf))
    copy = SessionLog.create(cwd, log.path and log.path.parent, log.path)
    lines = list(map(jsontext.encode, as_written(log, reversed(kept))))
    copy._load(lines)
    copy._unwritten += lines
    return copy
