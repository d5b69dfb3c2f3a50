"""How a task ended, in a line for a person."""

from dexter.guard.spend import cost_phrase
from dexter.swarm.batch import Row
from dexter.system.text import one_line
from dexter.system.units import duration, plural

_LINE_CHARS = 300


def ending(row: Row) -> str:
    result = row.result
    assert result
    spend, facts = result.usage, [duration(result.duration_ms / 1000)]
    if spend.requests:
        cost = cost_phrase(spend)
        facts += [plural(spend.requests, "request"), plural(spend.tokens, "token"), cost]
    cause = f": {result.error}" if result.error else ""
    return one_line(f"{row.name}: {result.status} ({', '.join(facts)}){cause}", _LINE_CHARS)
