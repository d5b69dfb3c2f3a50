"""The program that is sent to the other machine, so that nothing is installed there."""

import base64
import json
import zlib
from functools import cache
from pathlib import Path

OLDEST_PYTHON = (3, 8)
PYTHON_FLAGS = ("-I", "-S", "-B", "-X", "utf8")
PORTABLE = (
    *("system.errors", "system.files", "system.lookups", "system.pids", "system.supervised"),
    *("system.git", "system.title", "system.watcher", "system.remote.far", "system.remote.wire"),
    *("ai.image_types", "tools.disk", "tools.grep_stand_in", "tools.ignoring", "tools.launch"),
    *("tools.paging", "tools.tree"),
)
"""They import only each other and the standard library, and run on `OLDEST_PYTHON`."""


def source(module: str) -> str:
    return (Path(__file__).parents[2] / f"{module.replace('.', '/')}.py").read_text("utf-8")


@cache
def program() -> str:
    """Its arguments are a portable module's full name, and that module's arguments."""
    sources = json.dumps({f"dexter.{name}": source(name) for name in PORTABLE})
    packed = base64.b64encode(zlib.compress(sources.encode())).decode()
    return f"{source('system.remote.loader')}\nrun({packed!r})\n"
