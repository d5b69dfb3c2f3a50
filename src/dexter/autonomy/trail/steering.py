"""Answering, pausing and stopping a loop from another process.

Each leaves a file in the trail, which the loop looks for. No signal is sent, so none can reach a
session that only hosts the loop, or a process that was given its id later.
"""

import os
from typing import Literal

from dexter.autonomy.trail import reading
from dexter.autonomy.trail.folder import Part, answer_file, folder_of
from dexter.autonomy.trail.state import Summary
from dexter.system.errors import InputError
from dexter.system.files import PRIVATE_FILE, replace_file
from dexter.system.text import printable, well_formed

MAX_ANSWER_CHARS = 10_000


def answer(id: str, question: str, text: str) -> None:
    """Raises `InputError` unless that question waits for an answer, and this one fits it."""
    if len(text) > MAX_ANSWER_CHARS:
        raise InputError(f"An answer has at most {MAX_ANSWER_CHARS:,} characters; shorten it.")
    asked = next((q for q in _running(id).questions if q.question == question), None)
    if not asked:
        raise InputError("That question no longer waits for an answer.")
    if asked.until is None:
        raise InputError("That run was started in a terminal; answer it there.")
    if asked.options and text not in asked.options:
        raise InputError(f"The answer must be one of: {'; '.join(asked.options)}.")
    text = text if asked.options else " ".join(printable(well_formed(text)).split())
    path = answer_file(id, asked.question)
    replace_file(draft := path.with_suffix(f".{os.urandom(6).hex()}"), text.encode())
    try:
        os.link(draft, path)  # it appears whole, and only the first of two does
    except FileExistsError:
        raise InputError("That question has been answered already.") from None
    finally:
        draft.unlink(missing_ok=True)


def pause(id: str) -> None:
    """After the attempt in flight is recorded, or at once if it waits. It exits with 3, and no
    later start is held back. Raises `InputError` if it is not running."""
    (folder_of(_running(id).id) / Part.PAUSE).touch(PRIVATE_FILE)


def stop(id: str) -> None:
    """As Ctrl+C: the step in flight is saved and undone. Raises `InputError` as `pause` does."""
    (folder_of(_running(id).id) / Part.STOP).touch(PRIVATE_FILE)


def asked_to(trail: Summary) -> Literal["pause", "stop"] | None:
    """What a loop that still runs has been asked to do."""
    if not trail.running:
        return None
    if (folder_of(trail.id) / Part.STOP).exists():
        return "stop"
    return "pause" if (folder_of(trail.id) / Part.PAUSE).exists() else None


def _running(id: str) -> Summary:
    if not (trail := reading.summary(id)) or not trail.running:
        raise InputError("That run is no longer running.")
    return trail
