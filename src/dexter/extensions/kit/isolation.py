"""Parsing a stranger's bytes in a process of its own, under caps on time and memory.

That process has no keys, and a parser that crashes or hangs there costs one tool call.
"""

import math
import os
import sys
import tempfile
from pathlib import Path
from typing import TypeVar

import msgspec

from dexter.agent.tool import ToolError
from dexter.extensions.kit import worker
from dexter.system import processes
from dexter.system.text import one_line
from dexter.tools.disk import require_file, shown
from dexter.tools.workspace import resolve

Answer = TypeVar("Answer")
MAX_SECONDS = 60.0
MAX_MEMORY_BYTES = 2 * 1024**3
MAX_ANSWER_BYTES = 64 * 1024**2
_KEPT_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "HOME", "LANG", "LC_ALL")


def file_within(cwd: Path, given: str, max_bytes: int) -> tuple[bytes, str]:
    """A file's path for a request, and its name for the model."""
    name = shown(cwd, path := resolve(cwd, given))
    if (size := require_file(path).st_size) > max_bytes:
        limit = f"{math.ceil(size / 2**20)} MB is over the limit of {max_bytes >> 20} MB"
        raise ToolError(f"{name} cannot be read: it is too large. {limit}.")
    return bytes(path), name


async def isolated(job: str, request: msgspec.Struct, shape: type[Answer], what: str) -> Answer:
    """Call `module:function` with the request. The function's one parameter is annotated with the
    request's type, and for input that it cannot take it raises `InputError` with the words after
    "WHAT cannot be read:"."""
    with tempfile.TemporaryDirectory(prefix="dexter-kit-") as folder:
        (exchange := Path(folder, "exchange")).write_bytes(msgspec.msgpack.encode(request))
        words = [sys.executable, "-P", "-m", worker.__name__, job, exchange.name]
        command = processes.program([*words, str(MAX_MEMORY_BYTES)], keep_stderr=False)
        env = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        env["OPENBLAS_NUM_THREADS"] = "1"  # each further thread reserves address space
        finished = await processes.run(command, Path(folder), env, MAX_SECONDS)
        if finished.code == 0 and exchange.stat().st_size <= MAX_ANSWER_BYTES:
            return msgspec.msgpack.decode(exchange.read_bytes(), type=shape)
    raise ToolError(f"{what} cannot be read: {_cause(finished)}")


def _cause(finished: processes.Finished) -> str:
    match finished.code:
        case None:
            return f"that takes more than {MAX_SECONDS:g} seconds."
        case 0:
            return f"it holds more than {MAX_ANSWER_BYTES >> 20} MB of text."
        case worker.REFUSED:
            return one_line(finished.output, 600)
        case worker.OUT_OF_MEMORY:
            return f"that takes more than {MAX_MEMORY_BYTES >> 20} MB of memory."
        case _:
            return "its parser crashed or ran out of memory, so it is probably damaged."
