"""A marked block in the user's crontab. Every other byte there stays as it is."""

import os
import shlex
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dexter.autonomy.schedule import times
from dexter.autonomy.schedule.scheduler import Entry, ask, failure, find
from dexter.system.errors import DexterError, InputError

MAX_COMMAND_BYTES = 990
"""Vixie cron keeps 1,000, and some versions cut off the rest without a word."""
_DAEMONS = {"cron", "crond", "fcron"}
_NO_TABLE = ("no crontab for", "No such file or directory")  # Vixie's words, and BusyBox's


class Crontab:
    async def obstacle(self) -> str | None:
        return None if find("crontab") else "crontab is not on the PATH"

    def caveat(self) -> str | None:
        if sys.platform != "linux" or _daemon_runs():  # macOS starts it on demand
            return None
        return "No cron daemon seems to be running; start it, as with `sudo service cron start`."

    def files(self, name: str) -> list[Path]:
        return []

    async def add(self, entry: Entry) -> None:
        await _write(with_block(await _read(), entry))

    async def holds(self, name: str) -> bool:
        lines = (await _printed("-l")).split(b"\n")
        return any(_is_ours(line, name) and not line.lstrip().startswith(b"#") for line in lines)

    async def remove(self, name: str, files: Sequence[Path]) -> bool:
        table = await _read()
        if (rest := without_block(table, name)) != table:
            await _write(rest)
        return rest != table


def with_block(table: bytes, entry: Entry) -> bytes:
    """It goes last, but before a line without an ending, which it would otherwise change."""
    mark, command = _mark(entry.name), " ".join(map(_quoted, entry.argv))
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise InputError(
            f"The paths of Python and the agent folder pass cron's {MAX_COMMAND_BYTES} bytes for a "
            "command; shorten them, or choose another --scheduler."
        )
    starts = (f"{times.field(m)} {times.field(h)} * * *" for h, m in times.rows(entry.every))
    lines = [f"{mark} begin: {entry.title}", *(f"{s} {command}" for s in starts), f"{mark} end", ""]
    whole, ending, unended = without_block(table, entry.name).rpartition(b"\n")
    return whole + ending + os.fsencode("\n".join(lines)) + unended


def without_block(table: bytes, name: str) -> bytes:
    """Each line is judged alone, so a lost mark, or a user's line in the block, does no harm."""
    *lines, unended = table.split(b"\n")
    every = [*(line + b"\n" for line in lines), unended]
    return b"".join(line for line in every if not _is_ours(line, name))


def _mark(name: str) -> str:
    return f"# dexter-keepalive-{name}"


def _is_ours(line: bytes, name: str) -> bool:
    runs_it = b" keepalive scheduled " in line and f"/{name}/".encode() in line
    return runs_it or line.lstrip().startswith(f"{_mark(name)} ".encode())


def _quoted(word: str) -> str:
    r"""Vixie cron ends a command at `%` and drops the backslash of `\%`, which BusyBox keeps.
    Outside quotes, the shell reads both alike. Crons also differ on `\\`, so none is written."""
    parts = (shlex.quote(part).replace("\\", "\\''") if part else "" for part in word.split("%"))
    return "\\%".join(parts)


async def _read() -> bytes:
    r"""Debian's `-l` spells two control characters as `\r` and `\b`, but an editor gets them."""
    listed = await _printed("-l")
    if b"\\r" not in listed and b"\\b" not in listed:
        return listed
    table = await _printed("-e")
    if listed not in (table, table.replace(b"\r", b"\\r").replace(b"\b", b"\\b")):
        raise DexterError("`crontab -l` and `-e` show different text; choose another --scheduler.")
    return table


async def _printed(flag: str) -> bytes:
    """Through a file, so that no warning and no decoding can alter it."""
    with tempfile.NamedTemporaryFile() as file:
        shell = ("/bin/sh", "-c", 'export EDITOR=cat VISUAL=cat; exec "$@" >"$0"', file.name)
        done = await ask("crontab", flag, through=shell)
        if done.code and any(words in done.output for words in _NO_TABLE):
            return b""
        if done.code != 0:
            raise failure(f"crontab {flag}", done)
        return file.read()


async def _write(table: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file:
        file.write(table)
        file.flush()
        word = "-" if table else "-r"
        done = await ask("crontab", word, through=("/bin/sh", "-c", 'exec "$@" <"$0"', file.name))
    if done.code != 0:
        raise failure(f"crontab {word}", done)


def _daemon_runs() -> bool:
    for path in Path("/proc").glob("[0-9]*/comm"):
        with suppress(OSError):
            if os.fsdecode(path.read_bytes()).strip() in _DAEMONS:
                return True
    return False
