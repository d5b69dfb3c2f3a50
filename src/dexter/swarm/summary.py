"""A finished task as JSON, in reports and in a tool's details."""

from dexter.swarm.batch import Row
from dexter.system.jsontext import JsonObject


def summary(row: Row, *, answer: bool = True) -> JsonObject:
    result = row.result
    assert result
    return {
        "status": result.status,
        **({"answer": result.answer, "output": result.output} if answer else {}),
        "error": result.error,
        "agent": row.task.agent,
        "model": result.model,
        "durationMs": result.duration_ms,
        "tokens": result.usage.tokens,
        "cost": result.usage.cost,
        "branch": result.branch,
        "transcript": result.transcript and str(result.transcript),
    }
