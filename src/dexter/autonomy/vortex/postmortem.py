"""`POSTMORTEM.md`, written from the log. No model takes part."""

import os
import re
from collections import Counter
from collections.abc import Iterator

from dexter.autonomy.vortex import log
from dexter.autonomy.vortex.log import Baseline, Ended, Iteration
from dexter.autonomy.vortex.noise import mean
from dexter.autonomy.vortex.position import number
from dexter.autonomy.vortex.run import Run
from dexter.guard.spend import cost_text
from dexter.system.text import listed, one_line, printable

_USUAL, _OUT_OF_THE_WAY = log.POSTMORTEMS
_MARKUP = re.compile(r"[\\|<\[*]")


def place(run: Run) -> str:
    """A file of that name which somebody else wrote is left alone."""
    path = run.supervisor.cwd / _USUAL
    if not os.path.lexists(path):
        return _USUAL
    ours = path.is_file() and path.read_bytes().startswith(log.POSTMORTEM_TITLE.encode())
    return _USUAL if ours else _OUT_OF_THE_WAY


def text(run: Run, ended: Ended) -> str:
    return printable("\n".join(_lines(run, ended))) + "\n"


def _lines(run: Run, ended: Ended) -> Iterator[str]:
    position, budget = run.position, run.supervisor.budget
    baseline, best, iterations = position.baseline, position.best, position.iterations
    yield f"{log.POSTMORTEM_TITLE}\n"
    yield f"Run {run.found.run} ended short. {ended.reason}.\n\n## Goal\n"
    yield from (f"> {line}".rstrip() for line in run.found.goal.strip().split("\n"))
    yield "\n## Result\n"
    yield f"- {position.goal_in_words.replace('It gives', 'The eval gives')}."
    yield f"- Baseline: {position.said(baseline)}."
    origin = f"iteration {best.iteration}" if isinstance(best, Iteration) else "the baseline"
    yield f"- Closest result that held: {position.said(best)}, from {origin}."
    if baseline.aim.target is not None and (score := mean(best.scores)) is not None:
        yield f"- Still missing: {number(abs(baseline.aim.target - score))}."
    verdicts = Counter(line.verdict for line in iterations)
    yield f"- Iterations: {', '.join(f'{n} {verdict}' for verdict, n in verdicts.items())}."
    if restored := dict.fromkeys(name for line in iterations for name in line.restored):
        yield f"- Protected files that agents changed, and that were put back: {listed(restored)}."
    yield f"- Cost: {cost_text(budget.spend)}, {budget.spend.tokens:,} tokens."
    yield "\n## What was tried\n\n| | Change | Result | Outcome | Saved in |\n|---|---|---|---|---|"
    for line in position.lines:
        if isinstance(line, Baseline):
            yield _row("", "Baseline", position.said(line), "", "")
        elif isinstance(line, Iteration):
            result, outcome = position.said(line) * bool(line.scores), line.reason or "Kept"
            yield _row(f"i{line.iteration}", line.change, result, outcome, line.saved or "")
    yield "\n## What remains\n"
    yield "The eval's output stays out of git, since it may hold secrets. To see it, run:\n"
    yield from (f"    {line}" for line in baseline.aim.eval.split("\n"))


def _row(*cells: str) -> str:
    return "| " + " | ".join(_MARKUP.sub(r"\\\g<0>", one_line(cell, 600)) for cell in cells) + " |"
