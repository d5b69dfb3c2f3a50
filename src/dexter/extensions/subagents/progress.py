"""How far a call's tasks have come, as the `details` of its updates and of its result."""

from collections.abc import Sequence

from dexter.swarm.batch import Row
from dexter.swarm.summary import summary
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

_TASK_CHARS = 160


def as_details(rows: Sequence[Row]) -> JsonObject:
    return {"tasks": [_entry(row) for row in rows]}


def _entry(row: Row) -> JsonObject:
    usage = (row.result or row.progress).usage
    entry: JsonObject = {"name": row.name, "task": one_line(row.task.prompt, _TASK_CHARS)}
    if usage.estimated:
        entry["estimated"] = True
    if row.result:
        return entry | summary(row, answer=False)
    return entry | {
        "status": "queued" if row.started is None else "running",
        "activity": row.progress.activity,
        "durationMs": row.elapsed_ms,
        "tokens": usage.tokens,
        "cost": usage.cost,
    }
