"""What an attempt sends back. Its changes are not in here: they are the parent of its commit."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.result import Result
from dexter.swarm.cluster.transfer.wrapping import MAX_CONTENT_BYTES, TooLarge, compressed
from dexter.system.files import PRIVATE_FOLDER, replace_file
from dexter.system.journal import read_lines
from dexter.system.paths import Place

MAX_TRANSCRIPTS = 1_000
_NAME = re.compile(r"\w[\w.-]{0,199}\.(jsonl|ndjson)", re.ASCII)
_ANY_BYTES = "surrogateescape"
_LEFT = "Its transcripts were too large or too many to send."


class Contents(Struct, frozen=True, kw_only=True):
    """The client trusts none of it."""

    version: Literal[1] = 1
    result: Result
    """Its transcript is a name among the `transcripts`."""
    ledger: list[str] = []
    transcripts: dict[str, list[str]] = {}
    """By name, each split where it names their folder, as a parent's does for its subagents."""


def packed(result: Result, ledger: Path) -> bytes:
    """With the transcripts of all the agents that were on that ledger."""
    folder = Place.SUBAGENTS.path / ledger.stem
    lines = (
        [line.decode(errors="replace") for line in read_lines(ledger)] if ledger.exists() else []
    )
    result = replace(result, transcript=result.transcript and Path(result.transcript.name))
    files = [path for path in folder.glob("*") if _NAME.fullmatch(path.name)]
    size = sum(path.stat().st_size for path in files)
    if len(files) <= MAX_TRANSCRIPTS and size <= MAX_CONTENT_BYTES:
        texts = {path.name: path.read_bytes().decode(errors=_ANY_BYTES) for path in files}
        pieces = {name: text.split(_spelt(folder)) for name, text in texts.items()}
        with suppress(TooLarge):
            return compressed(Contents(result=result, ledger=lines, transcripts=pieces))
    return compressed(Contents(result=replace(result, notes=(*result.notes, _LEFT)), ledger=lines))


def unpacked(contents: Contents, folder: Path, cwd: Path) -> Result:
    """Write the transcripts as sessions of `cwd`. One that is there already stays as it is."""
    result, here, written = contents.result, _spelt(folder), set[str]()
    pieces = [piece for text in contents.transcripts.values() for piece in text]
    size = sum(map(len, pieces)) + len(pieces) * len(here)
    if len(contents.transcripts) > MAX_TRANSCRIPTS or size > 2 * MAX_CONTENT_BYTES:
        return replace(result, transcript=None, notes=(*result.notes, _LEFT))
    for name, text in contents.transcripts.items():
        if _NAME.fullmatch(name):
            if not os.path.lexists(folder / name):
                folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
                replace_file(folder / name, _rehomed(here.join(text), cwd))
            written.add(name)
    name = str(result.transcript)
    return replace(result, transcript=folder / name if name in written else None)


def _spelt(folder: Path) -> str:
    """As inside a JSON string."""
    return json.dumps(f"{folder}/", ensure_ascii=False)[1:-1]


def _rehomed(text: str, cwd: Path) -> bytes:
    """A session opens in the directory that its header names."""
    first, newline, rest = text.partition("\n")
    with suppress(ValueError, RecursionError):
        if isinstance(header := json.loads(first), dict) and header.get("type") == "session":
            header.pop("parentSession", None)
            text = json.dumps(header | {"cwd": str(cwd)}, separators=(",", ":")) + newline + rest
    try:
        return text.encode(errors=_ANY_BYTES)
    except UnicodeEncodeError:
        return text.encode(errors="replace")
