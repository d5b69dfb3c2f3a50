"""What each view of a binary says. This runs in isolation."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from dexter.agent.truncation import MAX_RESULT_BYTES, line_budget
from dexter.extensions.kit.binaries import Arguments, layout, strings
from dexter.extensions.kit.quoting import FRAME_BYTES
from dexter.system.errors import InputError
from dexter.system.text import byte_length, listed

if TYPE_CHECKING:
    from dexter.extensions.kit.binaries.programs import Program, Section

SUMMARY_SECTIONS = 50
SUMMARY_NAMES = 30
MAX_LIST_BYTES = 16 * 1024
"""For the model. Most of a binary's names and strings answer nothing, so it should filter."""
MAX_LINE_CHARS = 2000
DENSE_BITS = 7.5
"""Of entropy in a byte. Machine code has about 6."""


class Request(Struct, frozen=True):
    path: bytes
    args: Arguments
    max_bytes: int


class View(Struct, frozen=True):
    source: str
    text: str
    following: int | None


def view(request: Request) -> View:
    args, data = request.args, Path(os.fsdecode(request.path)).read_bytes()
    if args.view == "strings" and not args.architecture:  # which any file has, damaged or not
        return _strings(request, data, range(len(data)))
    from dexter.extensions.kit.binaries.programs import programs

    kind, places = layout.checked(data)
    parts = list(zip(programs(request.path, kind), places, strict=True))
    chosen = [part for part in parts if args.architecture.lower() in ("", part[0].architecture)]
    names = ", ".join(program.architecture for program, _ in parts)
    if not chosen:
        raise InputError(f"it has no such architecture, only {names}")
    if args.view == "strings":
        return _strings(request, data, chosen[0][1])
    lines = []
    if args.view == "summary":
        universal = f", universal ({names})" * (len(parts) > 1)
        digest = hashlib.sha256(data).hexdigest()
        lines += [f"{kind}{universal}, {len(data)} bytes", f"SHA-256: {digest}"]
        for program, place in chosen:
            lines += _summary(program, data[place.start : place.stop])
    else:
        for program, _ in chosen:
            tag = f"{program.architecture}: " * (len(chosen) > 1)
            every = map(_row, program.sections) if args.view == "sections" else None
            found = every or (program.imports if args.view == "imports" else program.exports)
            lines += [tag + line for line in found if args.filter.lower() in line.lower()]
    if args.offset > len(lines):
        raise InputError(f"the offset {args.offset} is past the end, at {len(lines)}")
    text, following = _page(enumerate(lines[args.offset :], args.offset), request.max_bytes)
    span = f" {args.offset + 1}-{following or len(lines)} of {len(lines)}"
    return View(args.view + span * (args.view != "summary" and bool(lines)), text, following)


def _strings(request: Request, data: bytes, place: range) -> View:
    args = request.args
    if args.offset > place.stop:
        raise InputError(f"the offset {args.offset} is past the end, at {place.stop}")
    where = data, max(args.offset, place.start), place.stop
    found = strings.matching(*where, args.filter) if args.filter else strings.every(*where)
    text, following = _page(found, request.max_bytes)
    return View(f"strings in bytes {where[1]}-{following or place.stop}", text, following)


def _page(lines: Iterable[tuple[int, str]], max_bytes: int) -> tuple[str, int | None]:
    """As many as fit, and the offset that came with the first one that does not."""
    room = max_bytes if max_bytes > MAX_RESULT_BYTES else min(max_bytes, MAX_LIST_BYTES)
    room -= FRAME_BYTES
    longest = min(MAX_LINE_CHARS, room)
    taken: list[str] = []
    for offset, whole in lines:
        line = whole if len(whole) <= longest else f"{whole[:longest]}…"
        room -= byte_length(line) + 1
        if taken and (room < 0 or len(taken) == line_budget(max_bytes)):
            return "\n".join(taken), offset
        taken.append(line)
    return "\n".join(taken) or "(None.)", None


def _summary(program: "Program", data: bytes) -> Iterator[str]:
    from dexter.extensions.kit.binaries.fingerprints import fingerprints

    yield ""
    yield f"## {', '.join([program.architecture, *program.facts])}"
    marks = [f"- {line}" for line in fingerprints(program, data)]
    yield from ["Fingerprints:", *marks] if marks else ["Fingerprints: none found"]
    yield _some("Libraries", program.libraries)
    yield _some("Imports", program.imports)
    yield _some("Exports", program.exports)
    yield f"Sections ({len(program.sections)}), with entropy from 0 to 8 bits a byte:"
    yield from (f"- {_row(section)}" for section in program.sections[:SUMMARY_SECTIONS])
    if (more := len(program.sections) - SUMMARY_SECTIONS) > 0:
        yield f"- and {more} more"


def _some(title: str, names: Sequence[str]) -> str:
    return f"{title} ({len(names)}): {listed(names, SUMMARY_NAMES) or 'none'}"


def _row(section: "Section") -> str:
    if not section.size:
        return f"{section.name}: no bytes in the file"
    dense = " (as if compressed or encrypted)" * (section.entropy > DENSE_BITS)
    place = f"{section.size} bytes at {section.start:#x}"
    return f"{section.name}: {place}, entropy {section.entropy:.2f}{dense}"
