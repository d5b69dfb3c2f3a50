"""Bringing an index up to date, in batches, so that work that is cut short is kept."""

import asyncio
import hashlib
import threading
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from dexter.agent.tool import ToolError, Update
from dexter.extensions.kit.isolation import isolated
from dexter.extensions.kit.trove import pieces
from dexter.extensions.kit.trove.checkout import UNSETTLED, Checkout
from dexter.extensions.kit.trove.index import Index, Version
from dexter.extensions.kit.trove.languages import language_of
from dexter.system import debuglog

Value = TypeVar("Value")
MAX_SECONDS = 120.0
"""Of one call. The next goes on from there."""
BATCH_CHARS = 3_000_000
BATCH_FILES = 1000


async def off_loop(work: Callable[[], Value], stop: threading.Event) -> Value:
    """In a thread, which a cancel stops and waits for."""
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        stop.set()
        await asyncio.gather(running, return_exceptions=True)
        raise


async def refresh(
    index: Index,
    checkout: Checkout,
    stamps: Mapping[str, str],
    update: Update,
    stop: threading.Event,
) -> set[str]:
    """Returns the files for which there was no time."""
    deadline = time.monotonic() + MAX_SECONDS
    known = await off_loop(index.versions, stop)
    await off_loop(lambda: index.remove(known.keys() - stamps.keys()), stop)
    pending = [
        path
        for path, stamp in stamps.items()
        if stamp == UNSETTLED or path not in known or known[path].stamp != stamp
    ]
    pending.sort(reverse=True)
    total = len(pending)

    def read() -> tuple[dict[str, Version], dict[str, str]]:
        """The next files' versions, and the texts of those that did change."""
        versions: dict[str, Version] = {}
        texts: dict[str, str] = {}
        chars = 0
        while pending and chars < BATCH_CHARS and len(versions) < BATCH_FILES and not stop.is_set():
            if checkout.allows(path := pending.pop()):
                text = checkout.text(path)
                versions[path] = Version(stamps[path], hashlib.sha256(text.encode()).digest())
                if path not in known or known[path].digest != versions[path].digest:
                    texts[path] = text
                    chars += len(text)
        return versions, texts

    async def next_batch() -> None:
        versions, texts = await off_loop(read, stop)
        cut = await _cut(texts)
        await off_loop(lambda: index.store(versions, cut), stop)

    while pending:
        await next_batch()
        if time.monotonic() > deadline:
            break
        if pending:
            update(f"Indexed {total - len(pending):,} of {total:,} files.")
    return set(pending)


async def _cut(texts: dict[str, str]) -> dict[str, list[pieces.Piece]]:
    """If a file defeats the parser, its batch is still searched, as plain text."""
    if any(text and language_of(path) for path, text in texts.items()):
        job, shape = f"{pieces.__name__}:{pieces.parsed.__name__}", dict[str, list[pieces.Piece]]
        try:
            return await isolated(job, pieces.Batch(texts), shape, f"The batch from {min(texts)}")
        except ToolError as error:
            debuglog.record(error)
    return await asyncio.to_thread(lambda: {path: pieces.cut(text) for path, text in texts.items()})
