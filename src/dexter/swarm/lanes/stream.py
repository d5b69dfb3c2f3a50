"""A lane's lines of JSON: masked, kept and passed to its reader."""

import os
from pathlib import Path

from dexter.guard.masking import Masker
from dexter.swarm.lanes.follower import Follower
from dexter.swarm.lanes.lane import Lane
from dexter.system import debuglog, jsontext
from dexter.system.clock import file_stamp, iso_now
from dexter.system.errors import DexterError
from dexter.system.journal import Journal
from dexter.system.text import one_line

_PIECES = ("stream_event", "message_update", "tool_execution_update")
"""Events whose content comes again, whole, in a later one."""
_STRAY_CHARS = 500


class Stream:
    def __init__(
        self, name: str, lane: Lane, follower: Follower, masker: Masker, folder: Path | None
    ) -> None:
        self._name, self._follower, self._masker = name, follower, masker
        self._read = lane.reader(follower)
        # Not `.jsonl`, which would be taken for a session.
        stem = f"{file_stamp(iso_now())}_{name}_{os.urandom(4).hex()}"
        self.transcript = folder / f"{stem}.ndjson" if folder else None
        self._journal = Journal(self.transcript) if self.transcript else None
        self._model = ""
        self.stray = ""
        """The last line that was no event."""

    def take(self, line: str) -> bool:
        """Says whether the lane has now told how it ended."""
        line = self._masker.mask(line).strip()
        try:
            event = jsontext.loads(line)
        except ValueError:
            event = None
        if not isinstance(event, dict):
            self.stray = one_line(line, _STRAY_CHARS) or self.stray
            return False
        if self._journal and event.get("type") not in _PIECES:
            self._journal.append_lines([line.encode()])
        try:
            self._read(event)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise DexterError(
                f"This version of {self._name} writes events that Dexter cannot read "
                f"({debuglog.record(error)})"
            ) from error
        if self._model != self._follower.meter.model:
            self._model = self._follower.meter.model
            self._follower.reporter.identify(self._model, self.transcript)
        return self._follower.ending is not None

    def close(self) -> None:
        if self._journal:
            self._journal.close()
