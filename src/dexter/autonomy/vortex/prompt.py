"""What an iteration's agent is told."""

from pathlib import Path

from dexter.autonomy.vortex.log import Iteration
from dexter.autonomy.vortex.run import Run
from dexter.system.jsontext import JsonObject
from dexter.system.text import listed

SCHEMA: JsonObject = {
    "type": "object",
    "properties": {"change": {"type": "string", "description": "As the subject of a commit."}},
    "required": ["change"],
}
_INSTRUCTIONS = Path(__file__).with_suffix(".md").read_text("utf-8").strip()
_REMEMBERED = 30
"""Of the gains, and of the dead ends."""
_ALL_OR_NOTHING = " A change after which it still fails is reverted, so fix every failure."


def compose(run: Run) -> str:
    position, terms = run.position, run.checks.terms
    baseline, best = position.baseline, position.best
    dead = [line for line in position.iterations if line.verdict != "kept"][-_REMEMBERED:]
    last = next(reversed(position.iterations), None)
    protected = [*filter(terms.protects, terms.scripts), *terms.protect]
    guarded = f"{listed(protected, len(protected))}. " if protected else ""
    if last and last.restored:
        guarded += f"The last agent changed {listed(last.restored)}, which the harness put back."
    facts = {
        "The goal": run.found.goal,
        "The eval": f"`{baseline.aim.eval}`\n{position.goal_in_words}."
        + _ALL_OR_NOTHING * baseline.pass_or_fail,
        "Its result now": f"{position.said(best)}\n{_output(run, best.output)}",
        "The check, which must stay green": terms.check or "",
        "Protected files": guarded,
        "Your folder": run.supervisor.folder and "Changes outside it are undone.",
        "Gains so far": "\n".join(
            f"- {line.change} ({position.said(line)})" for line in position.kept[-_REMEMBERED:]
        ),
        "Dead ends": "\n".join(map(_dead_end, dead)),
        "The output of the last dead end": _output(run, last.output)
        if last and last in position.dead_ends
        else "",
    }
    sections = (f"## {title}\n{text.strip()}" for title, text in facts.items() if text.strip())
    header = f"Iteration: {len(position.iterations) + 1} of {baseline.aim.iterations}"
    return "\n\n".join([header, _INSTRUCTIONS, *sections])


def _dead_end(line: Iteration) -> str:
    shown = f" See `git show {line.saved}`." if line.saved else ""
    return f"- {line.change.rstrip('.')}. {line.reason}.{shown}"


def _output(run: Run, signature: str | None) -> str:
    text = run.supervisor.run_state.detail(signature).strip() if signature else ""
    return text and f"<output>\n{text}\n</output>"
