"""One contestant's go at one task."""

import re
import time
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from dexter.autonomy.commands import Outcome
from dexter.evals.box import Box
from dexter.evals.relay import Relay
from dexter.evals.seating import Seated
from dexter.evals.suite import EvalTask
from dexter.guard.ledger import Ledger
from dexter.guard.spend import Spend
from dexter.system.errors import DexterError, LimitReached
from dexter.system.files import replace_file
from dexter.system.text import one_line
from dexter.system.units import duration

Claim = Literal["done", "not done", "none"]
ASK_FOR_CLAIM = (
    "\n\nEnd your last message with the line `STATUS: done` if the task is complete, or else with "
    "`STATUS: not done`."
)
_CLAIM = re.compile(r"status\W{1,9}(not )?done\W{0,9}$", re.IGNORECASE | re.MULTILINE)


class Trial(Struct, frozen=True, kw_only=True):
    task: str
    contestant: str
    repeat: int
    """From 1."""
    passed: bool
    claim: Claim
    spend: Spend
    seconds: float
    stopped: str | None = None
    """What ended the agent, if it did not end by itself."""
    folder: str = ""
    """From the run's."""

    @property
    def false_claim(self) -> bool:
        return self.claim == "done" and not self.passed


class Outage(DexterError):
    """The provider failed for a time, so the trial says nothing of the contestant."""


class Unfit(DexterError):
    """The harness ended before its first request, or the provider found fault with that."""


async def run_trial(
    task: EvalTask, seated: Seated, repeat: int, box: Box, relay: Relay, ledger: Ledger
) -> Trial:
    """Raises `DexterError` if it cannot be counted."""
    contestant, harness = seated.contestant, seated.harness
    await box.lay_out()
    last = task.prompt if harness.takes_goal else task.prompt + ASK_FOR_CLAIM
    sessions: list[Outcome] = []
    async with relay.offering(seated.seats) as seats:
        launch, started = harness.launch(seats, box.home), time.monotonic()
        argv, given = [*launch.argv, *contestant.arguments], (launch.variables, contestant.files)
        for prompt in (*task.before, last):
            sessions.append(
                await box.converse(argv, prompt, harness.takes_goal, task.seconds, *given)
            )
            _keep(box, "output.txt", sessions)
            _require_countable(relay, contestant.name, sessions[-1])
        seconds = time.monotonic() - started
    try:
        check = await box.check()
    except (DexterError, OSError) as error:  # the agent ran here, so it has spoilt its folder
        check = Outcome(task.check, 1, f"The check could not start: {error}", 0)
    _keep(box, "check.txt", [check])
    return Trial(
        task=task.name,
        contestant=contestant.name,
        repeat=repeat,
        passed=check.code == 0,
        claim=_claim(sessions[-1], harness.takes_goal),
        spend=ledger.spend,
        seconds=round(seconds, 3),
        stopped=relay.limit or _how_stopped(sessions[-1]),
        folder=box.name,
    )


def _require_countable(relay: Relay, name: str, session: Outcome) -> None:
    if relay.run_limit or (relay.limit and not relay.answered):
        raise LimitReached(relay.run_limit or relay.limit)
    if relay.trouble and (relay.outage or not relay.answered):
        kind = Outage if relay.passing else DexterError if relay.outage else Unfit
        raise kind(f"{name} got no answer: {relay.trouble}")
    if not relay.answered and session.code is not None:
        said = one_line(" ".join(session.output.split())[-400:], 400) or "no output"
        raise Unfit(f"{name} exited with {session.code} before it asked the model: {said}")


def _claim(session: Outcome, by_exit_code: bool) -> Claim:
    if by_exit_code:
        return "none" if session.code is None else "not done" if session.code else "done"
    claims = _CLAIM.findall(session.stdout)
    return "none" if not claims else "not done" if claims[-1] else "done"


def _how_stopped(session: Outcome) -> str | None:
    if session.code is None:
        return f"It took over {duration(session.seconds)}"
    return f"It exited with {session.code}" if session.code else None


def _keep(box: Box, name: str, outcomes: Sequence[Outcome]) -> None:
    replace_file(box.folder / name, "\n".join(outcome.output for outcome in outcomes).encode())
