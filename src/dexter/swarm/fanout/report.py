"""The report of a run, for programs and for people."""

from collections import Counter
from collections.abc import Iterator, Sequence

from dexter.agent.events import Status
from dexter.guard.spend import Spend, cost_phrase
from dexter.swarm.batch import Row
from dexter.swarm.summary import answer_of, summary
from dexter.system import jsontext
from dexter.system.errors import sentence
from dexter.system.text import backticks, one_line

REPORT_VERSION = 1
_TITLE_CHARS = 120
_ERROR_CHARS = 2000


def as_json(run: str | None, rows: Sequence[Row], spend: Spend) -> str:
    totals = {"cost": spend.cost, "tokens": spend.tokens}
    tasks = [summary(row) for row in rows]
    return jsontext.dumps({"version": REPORT_VERSION, "run": run, **totals, "tasks": tasks})


def as_markdown(run: str | None, rows: Sequence[Row], spend: Spend) -> str:
    """What a user or a model wrote is set as code, so that none of it can pose as the report."""
    head = f"# Run {run}" if run else "# Run"
    parts = (part for row in rows for part in _section(row))
    return "\n\n".join([head, f"{tally(rows)}; {spent(spend)}.", *parts])


def tally(rows: Sequence[Row]) -> str:
    return counted(Counter(row.result.status for row in rows if row.result), len(rows))


def counted(counts: Counter[Status], tasks: int) -> str:
    others = "".join(f", {n:,} {status}" for status, n in counts.items() if status != "done")
    return f"{counts['done']:,} of {tasks:,} done{others}"


def for_the_rest(run: str, capped: bool) -> str:
    return f"For the rest, run `dexter fanout --resume {run}`{', with a higher cap' * capped}."


def spent(spend: Spend) -> str:
    return f"{spend.tokens:,} tokens, {cost_phrase(spend)}"


def _section(row: Row) -> Iterator[str]:
    result = row.result
    assert result
    yield f"## Task {row.number}: {result.status}"
    lines = [f"- Task: {_span(one_line(row.task.prompt, _TITLE_CHARS))}"]
    if result.model or result.usage.requests:
        who = filter(None, (row.task.agent or row.task.harness, result.model))
        facts = *map(_span, who), f"{result.duration_ms / 1000:.1f} s", spent(result.usage)
        lines.append(f"- Agent: {', '.join(facts)}")
    if result.error:
        lines.append(f"- Error: {_span(sentence(one_line(result.error, _ERROR_CHARS)))}")
    if result.branch:
        lines.append(f"- Branch: {_span(result.branch)}")
    lines += (f"- Note: {_span(note)}" for note in result.notes)
    if result.transcript and result.status != "done":
        lines.append(f"- Transcript: {_span(str(result.transcript))}")
    yield "\n".join(lines)
    if answer := answer_of(row).strip("\n"):
        if result.status != "done":
            yield "Its last words, which are not a result:"
        fence = backticks(answer)
        yield f"{fence}\n{answer}\n{fence}"


def _span(text: str) -> str:
    ticks, gap = backticks(text, at_least=1), " " * ("`" in text)
    return f"{ticks}{gap}{one_line(text, len(text) + 1)}{gap}{ticks}"
