"""Past sessions: the newest, those in which something was said, and one by its id."""

import asyncio
import os
import re
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from dexter.agent import skill_text
from dexter.agent.session.store import read_header
from dexter.agent.session.summaries import summary_of
from dexter.agent.tool import ToolError
from dexter.ai.messages import blocks_of, text_of
from dexter.extensions.memory import session_search
from dexter.frontends.web.cleaning import exact, masked, masker, prose
from dexter.frontends.web.routing import Missing, Named, Where, get
from dexter.frontends.web.transcripts import chosen_folders, id_of, path_of
from dexter.guard.masking import Masker
from dexter.runtime.remote import Remote
from dexter.system.errors import InputError
from dexter.system.paths import Place
from dexter.system.text import one_line

PAGE = 50
_TITLE_CHARS = 140
_UUID = re.compile(r"[0-9a-f]{8}[0-9a-f-]{28}")
_Hits = dict[Path, list[session_search.Hit]]


class Wanted(Struct, frozen=True):
    search: Annotated[str, Meta(max_length=session_search.MAX_QUERY_CHARS)] = ""
    everywhere: bool = False
    skip: Annotated[int, Meta(ge=0, le=sys.maxsize)] = 0


class Match(Struct, frozen=True):
    at: int
    speaker: str
    pieces: list[str]
    """Of an excerpt. Every second one is a word that was searched for."""


class Listed(Struct, frozen=True):
    id: str
    title: str
    folder: str
    modified: int
    """Epoch milliseconds."""
    command: str
    """It resumes the session."""
    matches: tuple[Match, ...] = ()


class Listing(Struct, frozen=True):
    sessions: list[Listed]
    total: int
    next: int | None
    """The `skip` of the next page."""
    unsearched: int = 0
    """So many of the oldest lie beyond what one search reads."""


async def sessions(where: Where, wanted: Wanted) -> Listing:
    masks = await masker()
    paths = await asyncio.to_thread(_paths, where, wanted.everywhere)
    hits: _Hits = {}
    query, unsearched = None, 0
    if wanted.search.strip():
        try:
            query = session_search.Query(wanted.search)
        except ToolError:
            raise InputError("A search needs a word; type a few letters or digits.") from None
        hits, unsearched = await _search(paths, query)
        paths = sorted(hits, key=lambda path: -hits[path][0].score)

    def page() -> list[Listed]:
        found = []
        for path in paths[wanted.skip : wanted.skip + PAGE]:
            with suppress(InputError, OSError, ValueError):
                matches = tuple(_match(hit, query, masks) for hit in hits[path]) if query else ()
                found.append(replace(_listed(path, masks), matches=matches))
        return found

    after = wanted.skip + PAGE if wanted.skip + PAGE < len(paths) else None
    return Listing(await asyncio.to_thread(page), len(paths), after, unsearched)


async def session(where: Where, named: Named) -> Listed:
    def read(masks: Masker) -> Listed:
        if not (path := path_of(named.id, where.here)).exists():
            raise Missing("That session was deleted, or has not begun yet.")
        return _listed(path, masks)

    return await asyncio.to_thread(read, await masker())


def _paths(where: Where, everywhere: bool) -> list[Path]:
    """Newest first."""
    chosen = chosen_folders(where.here)
    found: Iterable[Path]
    if everywhere:
        found = (p for at in {*Place.SESSIONS.path.glob("*"), *chosen} for p in at.glob("*.jsonl"))
    else:
        found = session_search.sessions_of(where.folder, *chosen)
    dated = {}
    for path in found:
        with suppress(OSError):
            if not path.is_symlink() and (path.parent in chosen or not path.parent.is_symlink()):
                dated[path] = path.stat().st_mtime_ns
    return sorted(dated, key=dated.__getitem__, reverse=True)


async def _search(paths: list[Path], query: session_search.Query) -> tuple[_Hits, int]:
    found: _Hits = {}
    left = session_search.MAX_SEARCHED_BYTES
    for number, path in enumerate(paths):
        if left <= 0:
            return found, len(paths) - number
        with suppress(OSError):
            hits, left = (
                await session_search.hits_in(path, query, left) if path.is_file() else ([], left)
            )
            if hits := [h for h in hits if all(word in h.text.lower() for word in query.words)]:
                found[path] = hits
    return found, 0


def _match(hit: session_search.Hit, query: session_search.Query, masks: Masker) -> Match:
    excerpt = query.excerpt(prose(masked(hit.text, masks, len(hit.text))))
    words = "|".join(map(re.escape, sorted(query.words, key=len, reverse=True)))
    return Match(hit.offset, hit.speaker, re.split(f"({words})", excerpt, flags=re.IGNORECASE))


def _listed(path: Path, masks: Masker) -> Listed:
    summary = summary_of(path, header := read_header(path))
    said = skill_text.folded(text_of(blocks_of(summary.first))) if summary.first else ""
    opening = masked(summary.name or said, masks, 8 * _TITLE_CHARS)
    title = one_line(opening.strip().partition("\n")[0], _TITLE_CHARS)
    by_id = path.parent.parent == Place.SESSIONS.path and _UUID.fullmatch(header.id)
    if remote := Remote.behind(Path(header.cwd)):
        folder, flags = str(remote), ["--remote", str(remote), "--session"]
    else:
        folder, flags = header.cwd, ["--session" if os.path.isdir(header.cwd) else "--fork"]
    command = shlex.join(["dexter", *flags, header.id if by_id else str(path)])
    modified = round(summary.modified * 1000)
    return Listed(id_of(path), prose(title), exact(folder), modified, exact(command))


ROUTES = (get("sessions", Wanted, sessions), get("session", Named, session))
