"""Choosing the session file: a new one, one to resume, or a copy."""

import os
from collections.abc import Callable
from pathlib import Path

from dexter.agent.session.log import SessionBusy, SessionLog
from dexter.agent.session.store import find_session, latest_session, read_header
from dexter.runtime.options import Options
from dexter.runtime.settings import Settings
from dexter.system.errors import InputError
from dexter.system.paths import session_folder


def open_log(
    options: Options, settings: Settings, warn: Callable[[str], None]
) -> tuple[SessionLog, Path]:
    """The log, and the directory to work in."""
    cwd, folder = session_place(options, settings)
    reference = options.session if options.fork is None else options.fork
    if reference is None:
        source = latest_session(cwd, folder) if options.continue_latest else None
    else:
        source = find_session(reference, cwd, folder)
    if source and options.session is not None and options.cwd is None:
        cwd = _own_directory(source)
    target = (folder or session_folder(cwd)) if options.save else None
    if source is None:
        if options.continue_latest:
            warn("This directory has no session to continue, so this is a new one.")
        return SessionLog.create(cwd, target), cwd
    try:
        copy = options.fork is not None or not options.save
        log = SessionLog.fork(source, cwd, target) if copy else SessionLog.resume(source)
    except SessionBusy:
        log = SessionLog.fork(source, cwd, target)
        warn(f"Another process is writing {source}, so this run goes on in a copy, {log.path}.")
    if log.damaged_lines:
        warn(f"Skipped {log.damaged_lines} damaged line(s) of {source}.")
    return log, cwd


def working_directory(options: Options, settings: Callable[[], Settings]) -> Path:
    """That which `open_log` will give."""
    if options.session is None or options.cwd is not None:
        return _directory(options.cwd)
    return _own_directory(find_session(options.session, *session_place(options, settings())))


def _own_directory(session: Path) -> Path:
    if not (cwd := Path(read_header(session).cwd)).is_dir():
        raise InputError(f"The session's directory {cwd} is gone; use --fork to go on here.")
    return cwd.resolve()


def session_place(options: Options, settings: Settings) -> tuple[Path, Path | None]:
    """The working directory, and the folder for its sessions if one was chosen."""
    cwd = _directory(options.cwd)
    chosen = options.session_dir or settings.session_dir
    folder = cwd / os.path.expanduser(chosen) if chosen else None
    if folder and folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a directory; name another for the sessions.")
    return cwd, folder


def _directory(given: str | Path | None) -> Path:
    try:
        path = Path(os.path.expanduser(given or ".")).resolve()
    except FileNotFoundError:
        raise InputError("The working directory was deleted; change to another.") from None
    if not os.path.isdir(path):  # unlike `Path.is_dir`, it takes a name that is too long
        raise InputError(f"{path} is not a directory; name one that exists.")
    return path
