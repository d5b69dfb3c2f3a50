"""Where a run stands, by its lines of the log."""

from itertools import takewhile

from msgspec import Struct

from dexter.autonomy.vortex.log import Baseline, Ended, Iteration, Line
from dexter.autonomy.vortex.noise import mean, noise
from dexter.autonomy.vortex.scores import Scale
from dexter.system.units import plural

MAX_IDLE = 3
"""Iterations in a row that tried nothing new."""


class Position(Struct, frozen=True):
    lines: list[Line]
    """The first is a baseline."""

    @property
    def baseline(self) -> Baseline:
        return next(line for line in reversed(self.lines) if isinstance(line, Baseline))

    @property
    def iterations(self) -> list[Iteration]:
        return [line for line in self.lines if isinstance(line, Iteration)]

    @property
    def kept(self) -> list[Iteration]:
        return [line for line in self.iterations if line.verdict == "kept"]

    @property
    def best(self) -> Baseline | Iteration:
        """The measurement of the code as it stands."""
        return next(
            line
            for line in reversed(self.lines)
            if isinstance(line, Baseline)
            or (isinstance(line, Iteration) and line.verdict == "kept")
        )

    @property
    def dead_ends(self) -> list[Iteration]:
        """Those that started from the code as it stands."""
        best = self.best
        later = takewhile(lambda line: line is not best, reversed(self.lines))
        return [line for line in later if isinstance(line, Iteration)][::-1]

    @property
    def ending(self) -> Ended | None:
        """The line that is due, if no further iteration is."""
        baseline, done = self.baseline, len(self.iterations)
        if baseline.rule.met(self.best.scores):
            met = "The eval passes" if baseline.pass_or_fail else "The target is met"
            return Ended(status="reached", reason=met + " already" * (not done))
        idle = [
            line
            for line in self.lines[-MAX_IDLE:]
            if isinstance(line, Iteration) and line.verdict in ("unchanged", "repeated")
        ]
        if done >= baseline.aim.iterations:
            reason = f"The budget of {plural(baseline.aim.iterations, 'iteration')} is used up"
        elif len(idle) == MAX_IDLE:
            reason = f"{MAX_IDLE} iterations in a row tried nothing new"
        else:
            return None
        open_ended = baseline.aim.target is None and not baseline.pass_or_fail
        return Ended(status="improved" if open_ended and self.kept else "short", reason=reason)

    def said(self, line: Baseline | Iteration) -> str:
        """Its score in words, as the eval of that time gave it."""
        earlier = self.lines[: self.lines.index(line) + 1] if line in self.lines else self.lines
        if line.scores and Position(earlier).baseline.pass_or_fail:
            passes, runs = int(sum(line.scores)), len(line.scores)
            return {0: "fails", runs: "passes"}.get(passes, f"passes {passes} of {runs} runs")
        if (value := mean(line.scores)) is None:
            return "no score"
        spread = noise(line.scores)
        return number(value, line.scale) + (f" ± {spread:.2g}" if spread else "")

    @property
    def goal_in_words(self) -> str:
        aim = self.baseline.aim
        if self.baseline.pass_or_fail:
            return "It gives only an exit code, and must pass"
        better = f"{'Lower' if aim.minimize else 'Higher'} is better"
        if aim.target is None:
            return f"{better}, and there is no target"
        return f"{better}, and the target is {number(aim.target, self.best.scale)}"


def number(value: float, scale: Scale | None = None) -> str:
    digits = f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    return digits + (scale.unit if scale else "")
