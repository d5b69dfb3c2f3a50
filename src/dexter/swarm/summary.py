"""A finished task as JSON, in reports and in a tool's details."""

from dexter.swarm.batch import Row
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject


def answer_of(row: Row) -> str:
    """With a schema it is the submitted value, since the words beside that say little."""
    assert row.result
    submitted = row.task.schema is not None and row.result.status == "done"
    return jsontext.dumps(row.result.output) if submitted else row.result.answer


def summary(row: Row, *, answer: bool = True) -> JsonObject:
    result = row.result
    assert result
    return {
        "status": result.status,
        **({"answer": answer_of(row), "output": result.output} if answer else {}),
        "error": result.error,
        "agent": row.task.agent,
        "model": result.model,
        "durationMs": result.duration_ms,
        "tokens": result.usage.tokens,
        "cost": result.usage.cost,
        "branch": result.branch,
        **({"notes": list(result.notes)} if result.notes else {}),
        "transcript": result.transcript and str(result.transcript),
    }
