"""What the parent's model is told of its subagents' results."""

from collections.abc import Sequence

from dexter.agent import truncation
from dexter.agent.tool import ToolOutput
from dexter.extensions.subagents.progress import as_details
from dexter.swarm.batch import Row
from dexter.system.errors import sentence
from dexter.system.text import byte_length, one_line, well_formed

_ERROR_CHARS = 500


def answers(rows: Sequence[Row], room_bytes: int, *, last_only: bool = False) -> ToolOutput:
    """In the order of the tasks. With `last_only`, a step that fed a finished one is only named."""
    results = [row.result for row in rows if row.result]
    texts = [well_formed(result.answer.strip()) for result in results]
    if last_only:
        fed = [result.status == "done" for result in results[1:]] + [False]
        texts = ["(Passed to the next step.)" if f else t for t, f in zip(texts, fed, strict=True)]
    heads = [_head(row) for row in rows]
    spare = room_bytes - sum(byte_length(head) + truncation.NOTE_BYTES for head in heads)
    for place, n in enumerate(sorted(range(len(texts)), key=lambda n: len(texts[n]))):
        share = max(spare // (len(texts) - place), 1)  # what a short answer leaves goes to the rest
        texts[n] = truncation.capped(texts[n], min(share, truncation.MAX_RESULT_BYTES), parts=1)
        spare -= max(byte_length(texts[n]) - truncation.NOTE_BYTES, 0)
    parts = (f"{head}\n{text}".rstrip() for head, text in zip(heads, texts, strict=True))
    deciding = results[-1:] if last_only else results
    return ToolOutput(
        "\n\n".join(parts),
        details=as_details(rows),
        is_error=not any(result.status == "done" for result in deciding),
        _parts=len(rows),
        _capped=any(result.status == "limit" for result in results),
    )


def _head(row: Row) -> str:
    result = row.result
    assert result
    lines = [f"## {row.name}: {result.status}"]
    if result.error:
        lines.append(sentence(one_line(result.error, _ERROR_CHARS)))
    if result.branch:
        lines.append(f"Its changes are committed on the branch {result.branch}, and not merged.")
    elif row.task.isolation and result.status == "done":
        lines.append("It changed nothing, so there is no branch.")
    lines += result.notes
    if result.status != "done" and result.transcript:
        lines.append(f"Transcript: {result.transcript}")
    if result.status != "done" and result.answer.strip():
        lines.append("Its last words, which are not a result:")
    elif result.status == "done" and not result.answer.strip():
        lines.append("It gave no answer.")
    return "\n".join(lines)
