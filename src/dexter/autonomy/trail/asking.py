"""Questions that wait in the trail for an answer from another process."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal
from weakref import WeakKeyDictionary

from dexter.autonomy.trail.entries import Answered, Asked
from dexter.autonomy.trail.folder import answer_file
from dexter.autonomy.trail.writing import Trail, current, masked
from dexter.system.clock import epoch_ms
from dexter.system.text import visible

PATIENCE_SECONDS = 30 * 60
"""After this long without an answer, the process asks nothing more, as under `--auto`."""
_POLL_SECONDS = 0.1


class _Waits:
    def __init__(self) -> None:
        self.open, self.since, self.seconds = 0, 0.0, 0.0
        self.given_up = False

    def total(self, now: float) -> float:
        return self.seconds + (now - self.since if self.open else 0)

    def change(self, by: int) -> None:
        now = time.monotonic()
        self.seconds, self.since, self.open = self.total(now), now, self.open + by


_waits = WeakKeyDictionary[Trail, _Waits]()


def _own() -> _Waits:
    return _waits.setdefault(current(), _Waits())


def is_attended() -> bool:
    """Whether questions go to the trail, and not to a terminal."""
    trail = current().summary
    return trail is not None and trail.opened.attended


def someone_answers() -> bool:
    return is_attended() and not _own().given_up


def work_clock() -> float:
    """`time.monotonic`, but it stands still while a question waits in the trail."""
    now = time.monotonic()
    return now - _own().total(now)


def question(
    kind: Literal["clarification", "approval"],
    text: str,
    options: Sequence[str] = (),
    default: str = "",
    agent: int | None = None,
) -> Asked:
    return Asked(
        question=os.urandom(8).hex(),
        kind=kind,
        text=visible(text),
        options=tuple(options),
        default=visible(default),
        agent=agent,
        until=epoch_ms() + round(PATIENCE_SECONDS * 1000) if is_attended() else None,
    )


@contextmanager
def shown(asked: Asked) -> Iterator[Callable[[str], None]]:
    """Gives the way to tell the answer. Without one, the question is withdrawn."""
    trail, answers = current(), list[str]()
    trail.add(asked)
    try:
        yield answers.append
    finally:
        trail.add(Answered(question=asked.question, answer=next(iter(answers), None)))


async def answer_to(
    asked: Asked, tell: Callable[[str], None], meanwhile: Callable[[], None] = lambda: None
) -> str | None:
    """None if nobody answers. `meanwhile` may raise, which withdraws the question."""
    trail, waits = current().summary, _own()
    if not (trail and asked.until and someone_answers()):
        return None
    path = answer_file(trail.id, asked.question)
    waits.change(+1)
    try:
        with shown(asked) as answered:
            # Its reader sees the options masked, and so gives one back.
            options = dict(zip(masked(asked).options, asked.options, strict=True))
            while epoch_ms() < asked.until:
                if (text := _taken(path)) is not None:
                    answered(text)
                    return options.get(text) if options else text
                meanwhile()
                await asyncio.sleep(_POLL_SECONDS)
    finally:
        waits.change(-1)
    if not waits.given_up:
        waits.given_up = True
        tell(
            f"Nobody has answered for {PATIENCE_SECONDS // 60} minutes, so from here on questions "
            "get their assumptions, and calls that need approval are refused."
        )
    return None


def _taken(path: Path) -> str | None:
    """The file is emptied, since it is not masked, and stays, so that no second answer fits."""
    text = None
    with suppress(OSError):
        text = path.read_text("utf-8", "replace")
        os.truncate(path, 0)
    return text
