"""A trail from its loop's start to its end, and which trails are kept after that."""

import asyncio
import shutil
import signal
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from dexter.autonomy.trail import reading, starting
from dexter.autonomy.trail.folder import Part, folder_of, ids
from dexter.autonomy.trail.state import Summary
from dexter.autonomy.trail.writing import Trail, as_current, current, harmless
from dexter.system.errors import DexterError
from dexter.system.failures import explained

MAX_TRAILS = 2000
"""Past this, the oldest go."""
POLL_SECONDS = 0.1
_RECENT_TRAILS = 50
_INTERRUPTED = 128 + signal.SIGINT


class Stopped(DexterError):
    """As by Ctrl+C, but from another process."""

    exit_code = _INTERRUPTED


@contextmanager
def trailing() -> Iterator[Trail]:
    """The current trail, which is closed however the block ends."""
    trail, error = Trail(), None
    with starting.claimed() as trail.summary, as_current(trail):
        detached = trail.is_open
        try:
            yield trail
        except Exception as failure:
            trail.code = getattr(failure, "exit_code", DexterError.exit_code)
            error = explained(failure) if trail.is_open else None
            raise
        except BaseException:
            trail.code = _INTERRUPTED
            raise
        finally:
            trail.close(trail.code, error)
            with harmless():
                if trail.summary:
                    _prune(trail.summary, detached)


async def stoppable(work: Coroutine[Any, Any, None], *, resumable: bool = True) -> None:
    """Cancels the work and raises `Stopped` once another process asks for that."""
    trail, task, asked = current(), asyncio.current_task(), False
    assert task

    async def watch() -> None:
        nonlocal asked
        while not trail.has(Part.STOP):
            await asyncio.sleep(POLL_SECONDS)
        asked = not task.cancelling() and task.cancel()

    watching = asyncio.create_task(watch())
    try:
        await work
    except asyncio.CancelledError:
        if asked and not task.uncancel():
            raise Stopped("It was stopped" + ", and can be resumed" * resumable) from None
        raise
    finally:
        watching.cancel()


def _prune(own: Summary, detached: bool) -> None:
    """A schedule starts keepalive every few minutes. If it has nothing to do it leaves nothing,
    and of starts that are refused in the same way only the last is kept."""
    every = ids()
    gone = [id for id in every[:-MAX_TRAILS] if not ((old := reading.summary(id)) and old.running)]
    if (ending := _idle_ending(own)) and not detached:
        recent = (reading.summary(id) for id in every[-_RECENT_TRAILS:] if id != own.id)
        if own.closed and own.closed.error:
            gone += [each.id for each in recent if each and _idle_ending(each) == ending]
        else:
            gone.append(own.id)
    for id in gone:
        shutil.rmtree(folder_of(id), ignore_errors=True)


def _idle_ending(trail: Summary) -> tuple[object, ...] | None:
    opened, closed = trail.opened, trail.closed
    if opened.loop != "keepalive" or not closed or trail.records or trail.usage.requests:
        return None
    return opened.cwd, opened.words, trail.run, closed.code
