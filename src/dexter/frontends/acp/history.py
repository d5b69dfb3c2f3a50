"""Saved sessions, for the editor's list of them."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from acp import schema
from msgspec.structs import replace

from dexter.agent import skill_text
from dexter.agent.session.store import read_header, sessions_in, sessions_of
from dexter.agent.session.summaries import summaries
from dexter.ai.messages import UserMessage
from dexter.runtime.attachments import typed_part
from dexter.runtime.loading import find_project
from dexter.runtime.opening import session_place
from dexter.runtime.options import Options
from dexter.runtime.settings import load_settings
from dexter.system.errors import InputError
from dexter.system.paths import Place
from dexter.system.text import one_line

_TITLE_CHARS = 80


def title_of(first: UserMessage) -> str:
    return one_line(skill_text.folded(typed_part(first)[1]), _TITLE_CHARS)


def saved_file(options: Options, id: str) -> Path | None:
    """Among those of `options.cwd`, by the whole id."""
    return next((path for path, header in sessions_of(*_place(options)) if header.id == id), None)


def listing(options: Options) -> list[schema.SessionInfo]:
    """Those of `options.cwd`, or without it of every directory that is still there."""
    if options.cwd:
        return _listed(options)
    chosen = Path(options.session_dir or load_settings(None).session_dir or "").expanduser()
    folders = [chosen] if chosen.is_absolute() else Place.SESSIONS.path.glob("*")
    found = []
    for cwd in {header.cwd for folder in folders for _, header in sessions_in(folder)}:
        with suppress(InputError):
            found += _listed(replace(options, cwd=cwd))
    return sorted(found, key=lambda info: info.updated_at or "", reverse=True)


def _listed(options: Options) -> list[schema.SessionInfo]:
    return [
        schema.SessionInfo(
            session_id=read_header(summary.path).id,
            cwd=str(options.cwd),
            title=one_line(summary.name) or title_of(summary.first),
            updated_at=datetime.fromtimestamp(summary.modified, UTC).isoformat("T", "milliseconds"),
        )
        for summary in summaries(*_place(options))
        if summary.first
    ]


def _place(options: Options) -> tuple[Path, Path | None]:
    cwd, _ = session_place(options, load_settings(None))
    return session_place(options, load_settings(find_project(cwd, options.approve).folder))
