"""The trail of the loop that this task runs. No failure to write it reaches the loop."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from dexter.autonomy.trail import words
from dexter.autonomy.trail.entries import Closed, Entry, Loop, Opened
from dexter.autonomy.trail.folder import Part, folder_of, new_id
from dexter.autonomy.trail.state import Summary
from dexter.system import debuglog, jsontext, pids
from dexter.system.errors import DexterError
from dexter.system.files import PRIVATE_FILE, write_all
from dexter.system.journal import Journal
from dexter.system.redaction import redacted
from dexter.system.text import well_formed

S = TypeVar("S", bound=Struct)


class Trail:
    """Before it is opened and after it is closed, it writes nothing."""

    def __init__(self) -> None:
        self.summary: Summary | None = None
        self.code = 0
        """The exit code, unless an exception ends the loop."""
        self._report: jsontext.JsonObject | None = None

    @property
    def is_open(self) -> bool:
        return self.summary is not None and not self.summary.closed

    def open(self, loop: Loop, given: Sequence[str], cwd: Path, *, hosted: bool = False) -> None:
        """For this process, unless its starter has done so. `given` follow `dexter`."""
        if not self.summary:
            with harmless():
                self.begin(new_id(), opening(loop, given, cwd, os.getpid(), hosted=hosted))

    def begin(self, id: str, opened: Opened) -> None:
        """Raises `DexterError` or `OSError` if it cannot be written."""
        self.summary = Summary(id=id, opened=(opened := masked(opened)))
        self._append(opened)
        self.replace(Part.SUMMARY, self.summary)

    def add(self, entry: Entry) -> None:
        if not (before := self.summary) or before.closed:
            return
        with harmless():
            self.summary = before.after(entry := masked(entry))
            self._append(entry)
        if self.summary is not before:
            with harmless():
                self.replace(Part.SUMMARY, self.summary)

    def reported(self, report: Struct) -> None:
        """It is masked now, while the run's secrets are known."""
        with harmless():
            self._report = _masked(msgspec.to_builtins(report))

    def close(self, code: int, error: str | None) -> None:
        self.add(Closed(code=code, error=error, report=self._report))
        for part in (Part.NOW, Part.PAUSE, Part.STOP) if self.summary else ():
            with harmless():
                self._path(part).unlink(missing_ok=True)

    def has(self, part: Part) -> bool:
        return self.is_open and os.path.exists(self._path(part))

    def replace(self, part: Part, value: object) -> None:
        """Without `replace_file`'s wait for the disk, since a reader can do without it."""
        draft = (path := self._path(part)).with_suffix(".tmp")
        fd = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, PRIVATE_FILE)
        try:
            write_all(fd, jsontext.encode(value))
            os.replace(draft, path)
        except OSError:
            path.unlink(missing_ok=True)  # no one may take it for the present
            raise
        finally:
            os.close(fd)

    def _append(self, entry: Entry) -> None:
        with closing(Journal(self._path(Part.ENTRIES))) as journal:
            journal.append(entry)

    def _path(self, part: Part) -> Path:
        assert self.summary
        return folder_of(self.summary.id) / part


_NONE = Trail()
_current = ContextVar("trail", default=_NONE)


def current() -> Trail:
    """Outside `as_current`, one that is never opened."""
    return _current.get()


@contextmanager
def as_current(trail: Trail) -> Iterator[None]:
    token = _current.set(trail)
    try:
        yield
    finally:
        _current.reset(token)


def opening(loop: Loop, given: Sequence[str], cwd: Path, pid: int, **how: Any) -> Opened:
    kept = tuple(words.repeated(given, without=[words.KEY_FLAG]))
    return Opened(loop=loop, cwd=str(cwd), words=kept, pid=pid, birth=pids.birth(pid) or "", **how)


@contextmanager
def harmless() -> Iterator[None]:
    """A full disk is for the work itself to report."""
    try:
        with suppress(OSError, DexterError):
            yield
    except Exception as error:
        debuglog.record(error)


def masked(value: S) -> S:
    return msgspec.convert(_masked(msgspec.to_builtins(value)), type(value))


def _masked(value: Any) -> Any:
    if isinstance(value, str):
        return value and redacted(well_formed(value))
    if isinstance(value, dict):
        return {key: item if key == "type" else _masked(item) for key, item in value.items()}
    return list(map(_masked, value)) if isinstance(value, list | tuple) else value
