"""Choosing the session file: a new one, one to resume, or a copy."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path

from dexter.agent.session.log import SessionBusy, SessionLog
from dexter.agent.session.store import find_session, latest_session, read_header
from dexter.runtime.options import Options
from dexter.runtime.remote import Remote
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
    if source and options.session is not None:
        cwd = _directory_for(source, options)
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
        return _directory(options)
    source = find_session(options.session, *session_place(options, settings()))
    return _directory_for(source, options)


def _directory_for(session: Path, options: Options) -> Path:
    """A session goes on only on the machine where it began."""
    remote = Remote.behind(cwd := Path(read_header(session).cwd))
    if remote != (options.remote and Remote.parse(options.remote)):
        flag = f"with --remote {shlex.quote(str(remote))}" if remote else "without --remote"
        raise InputError(
            f"That session works in {remote or cwd}; resume it {flag}, or copy it with --fork."
        )
    if remote or options.cwd is not None:
        return _directory(options)
    if not os.path.isdir(cwd):
        raise InputError(f"The session's directory {cwd} is gone; use --fork to go on here.")
    return cwd.resolve()


def session_place(options: Options, settings: Settings) -> tuple[Path, Path | None]:
    """The working directory, and the folder for its sessions if one was chosen."""
    cwd = _directory(options)
    chosen = options.session_dir or settings.session_dir
    folder = local_folder(options, cwd) / os.path.expanduser(chosen) if chosen else None
    if folder and os.path.exists(folder) and not os.path.isdir(folder):
        raise InputError(f"{folder} is not a directory; name another for the sessions.")
    return cwd, folder


def local_folder(options: Options, cwd: Path) -> Path:
    """Where the user's relative paths on this machine start."""
    return Path.cwd() if options.remote else cwd


def _directory(options: Options) -> Path:
    if options.remote is not None:
        path = Remote.parse(options.remote).stand_in()
        if options.cwd is not None and Path(options.cwd) != path:
            raise InputError("`remote` names the working directory; leave out `cwd`.")
        return path
    try:
        path = Path(os.path.realpath(os.path.expanduser(options.cwd or ".")))
    except FileNotFoundError:
        raise InputError("The working directory was deleted; change to another.") from None
    if not os.path.isdir(path):
        raise InputError(f"{path} is not a directory; name one that exists.")
    if remote := Remote.behind(path):
        raise InputError(f"This folder only stands for {remote}; name that with --remote.")
    return path
