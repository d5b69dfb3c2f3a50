"""Fanouts, from their files. A task that is done has finished, and nothing has proven it."""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from dexter.agent.result import Result
from dexter.frontends.web import transcripts
from dexter.frontends.web.runs.loops import capped, to_go_on
from dexter.frontends.web.runs.run import Item, Outcome, Run, Status
from dexter.frontends.web.runs.spending import spent
from dexter.swarm.fanout import report
from dexter.swarm.fanout.onlooker import Onlooker
from dexter.system.errors import DexterError, sentence
from dexter.system.paths import Place
from dexter.system.text import one_line, well_formed

MAX_TASKS = 200
"""Of one run's, so many are given: those that are not done first."""
_ERROR_CHARS = 600
_OUTCOMES: dict[str, Outcome] = {"done": "unproven", "failed": "failed"}

_known: dict[Path, tuple[Onlooker, object, Run | None]] = {}
_reading = threading.Lock()


def fanouts(id: str = "*") -> list[Run]:
    """The first look at a large one takes a while, so call it in a thread."""
    with _reading:
        return list(filter(None, map(_fanout_at, Place.RUNS.path.glob(f"*_{id}.jsonl"))))


def _fanout_at(path: Path) -> Run | None:
    """None if it is damaged, or a later Dexter's."""
    seen, before, run = _known.get(path) or (Onlooker(path), None, None)
    with suppress(OSError, ValueError, DexterError):
        if not seen.readable:
            seen.catch_up()
        running, stat = seen.readable and seen.running, os.stat(path)
        if (stamp := (running, stat.st_size)) != before:
            seen.catch_up()
            updated = stat.st_mtime_ns // 1_000_000
            run = replace(_summed(seen, running), updated=updated) if seen.readable else None
            _known[path] = seen, stamp, run
    if not run:
        return None
    own = spent(str(Place.LEDGERS.path / path.name))
    return replace(run, spend=own and own + seen.spent_above)


def _summed(seen: Onlooker, running: bool) -> Run:
    results, tasks = seen.results, len(seen.titles)
    statuses = Counter(result.status for result in results.values())
    counts = Counter(_OUTCOMES.get(result.status, "open") for result in results.values())
    counts["open"] += tasks - len(results)
    status: Status = "finished"
    if running or counts["open"]:
        status = "running" if running else "paused" if statuses["limit"] else "interrupted"
    limit = next((r.error for r in results.values() if r.status == "limit" and r.error), None)
    reason = sentence(one_line(limit, _ERROR_CHARS)) if limit and not running else None
    rest = report.for_the_rest(seen.id, bool(statuses["limit"]))
    stopped = status in ("paused", "interrupted")
    run = Run(
        id=seen.id,
        run=seen.id,
        kind="fanout",
        title=f"{tasks:,} tasks, such as: " * (tasks > 1) + seen.titles[0],
        folder=well_formed(seen.cwd or ""),
        status=status,
        headline=report.counted(statuses, tasks),
        reason=reason,
        started=_started(seen.path),
        items=tuple(_items(seen)),
        counts=dict(+counts),
        facts=(rest,) if status == "finished" and statuses["failed"] else (),
        decisions=(to_go_on(reason or "It was interrupted."),) * stopped,
    )
    return capped(run, seen.caps)


def _started(path: Path) -> int:
    try:
        moment = datetime.strptime(path.name.partition("_")[0], "%Y-%m-%dT%H-%M-%S-%f%z")
    except ValueError:
        return 0
    return round(moment.timestamp() * 1000)


def _items(seen: Onlooker) -> Iterator[Item]:
    def rank(number: int) -> int:
        result = seen.results.get(number)
        return {"failed": 0, "done": 2}.get(result.status, 1) if result else 3

    for number in sorted(range(1, len(seen.titles) + 1), key=rank)[:MAX_TASKS]:
        item = Item(
            id=str(number), title=seen.titles[number - 1], standing="pending", outcome="open"
        )
        if transcript := seen.transcripts.get(number):
            item = replace(item, transcript=transcripts.id_of(transcript))
        yield _finished(item, result) if (result := seen.results.get(number)) else item


def _finished(item: Item, result: Result) -> Item:
    said = sentence(one_line(result.error, _ERROR_CHARS)) if result.error else result.answer
    branch = result.branch and f"Its work is on {result.branch}."
    return replace(
        item,
        standing=result.status,
        outcome=_OUTCOMES.get(result.status, "open"),
        lines=tuple(filter(None, (said, branch, *result.notes))),
        branch=result.branch,
        transcript=transcripts.id_of(result.transcript) if result.transcript else None,
    )
