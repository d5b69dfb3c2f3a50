"""One call: take the index's lock, bring it up to date and answer from it."""

import os
import sqlite3
import threading
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, closing
from pathlib import Path

from dexter.agent.size import BYTES_PER_TOKEN
from dexter.agent.tool import ToolContext, ToolError
from dexter.extensions.kit.trove import Query, refreshing
from dexter.extensions.kit.trove.checkout import MAX_FILE_BYTES, Checkout
from dexter.extensions.kit.trove.excerpts import excerpts
from dexter.extensions.kit.trove.index import Index, location
from dexter.extensions.kit.trove.overview import overview
from dexter.extensions.kit.trove.ranking import ranked
from dexter.extensions.kit.trove.refreshing import off_loop
from dexter.extensions.kit.trove.room import Room
from dexter.runtime.session import Session
from dexter.system.locks import wait_for_lock

MAX_WAIT_SECONDS = refreshing.MAX_SECONDS + 30
_TRIES = 3
_DAMAGE = (sqlite3.DatabaseError, LookupError, TypeError, ValueError, AttributeError, MemoryError)
"""SQLite keeps no checksums, so damage may also show as a missing row or an odd value."""


async def answer(args: Query, context: ToolContext, session: Session) -> str:
    parts, stop = session._parts, threading.Event()
    checkout = Checkout(parts.setup.places, parts.admission.permissions.may_read)
    stamps = await off_loop(lambda: checkout.stamps(stop), stop)
    path, trouble, mask = location(checkout.root), "", parts.secrets.masker().mask
    for _ in range(_TRIES):
        try:
            async with _held(path):
                return await _answer(args, context, checkout, stamps, mask, stop)
        except (OSError, *_DAMAGE) as error:
            trouble = str(error)
    raise ToolError(f"The index {path} cannot be kept ({trouble}); use grep and find.")


@asynccontextmanager
async def _held(path: Path) -> AsyncIterator[None]:
    """A damaged index is deleted, unless somebody else has done so and may be making the next."""
    lock = await wait_for_lock(path.with_suffix(".lock"), MAX_WAIT_SECONDS)
    if lock is None:
        raise ToolError("Another agent is still indexing this checkout; use grep, or ask later.")
    try:
        yield
    except _DAMAGE:
        if os.fstat(lock).st_nlink:
            path.unlink(missing_ok=True)
        raise
    finally:
        os.close(lock)


async def _answer(
    args: Query,
    context: ToolContext,
    checkout: Checkout,
    stamps: Mapping[str, str],
    mask: Callable[[str], str],
    stop: threading.Event,
) -> str:
    with closing(Index(checkout.root, stop)) as index:
        left = await refreshing.refresh(index, checkout, stamps, context.update, stop)
        notice = _notice(checkout, len(left), len(stamps))
        room = Room(min(args.budget * BYTES_PER_TOKEN, context.max_bytes), notice)

        def allows(path: str) -> bool:
            return path not in left and checkout.allows(path)

        def written() -> str:
            if not args.question.strip():
                return overview(index, checkout, room, allows)
            if hits := ranked(index, args.question, allows):
                return excerpts(hits, checkout, room, mask)
            return f"Nothing matches; ask in other words, or use grep. {room.notice}".strip()

        return await off_loop(written, stop)


def _notice(checkout: Checkout, left: int, total: int) -> str:
    """What was not searched."""
    notes = []
    if left:
        notes.append(f"{left:,} of {total:,} files are not indexed yet; call again for them.")
    if large := sum(map(checkout.allows, checkout.oversized)):
        notes.append(f"Source files over {MAX_FILE_BYTES >> 20} MB ({large:,} here) need grep.")
    return " ".join(notes)
