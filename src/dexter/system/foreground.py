"""A program that the user works in, such as an editor. It shares our terminal and its signals."""

import asyncio
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from dexter.system import title


async def run(argv: Sequence[str], cwd: Path, terminal: tuple[int, int]) -> int:
    """`terminal` is the descriptors for its input and output."""
    title.before_command()
    reads, writes = terminal
    process = subprocess.Popen(
        argv, cwd=cwd, env=dict(os.environ), stdin=reads, stdout=writes, stderr=writes
    )
    try:
        return await asyncio.to_thread(process.wait)
    finally:
        process.terminate()
