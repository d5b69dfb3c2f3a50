"""Usage: python -m bench.vortex_noise. How often vortex keeps a change, by seeded simulation."""

import random
from collections.abc import Callable

from dexter.autonomy.vortex.noise import Rule

Noise = Callable[[random.Random], float]
TRIALS = 10_000
GAINS = (0, 1, 2, 3, 4)
"""In standard deviations of one run."""
NOISES: dict[str, Noise] = {
    "Normal": lambda chance: chance.gauss(0, 1),
    "Skewed, as timings are": lambda chance: -chance.expovariate(1),
    "Whole numbers": lambda chance: sum(chance.random() < 0.5 for _ in range(4)),
}
"""Each has a standard deviation of 1."""


def share_kept(rule: Rule, noise: Noise, gain: float, trials: int = TRIALS) -> float:
    """Each trial measures a baseline, and then one change."""
    chance, kept = random.Random(1), 0
    for _ in range(trials):
        best, tried = [noise(chance) for _ in range(rule.runs)], list[float]()
        while rule.wants_another(best, tried):
            tried.append(gain + noise(chance))
        kept += rule.keeps(best, tried)
    return kept / trials


if __name__ == "__main__":
    print("| Noise | Runs |", " | ".join(f"Gain {gain}" for gain in GAINS), "|")
    for name, runs in [*((name, 5) for name in NOISES), *(("Normal", n) for n in (2, 3, 10))]:
        shares = (share_kept(Rule(runs=runs), NOISES[name], gain) for gain in GAINS)
        print(f"| {name} | {runs} |", " | ".join(f"{share:.1%}" for share in shares), "|")
