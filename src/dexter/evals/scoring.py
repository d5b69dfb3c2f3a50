"""`dexter eval` as the eval of `dexter vortex`."""

import asyncio
import contextvars
import os
import shlex
from pathlib import Path

from msgspec.structs import replace

from dexter.autonomy.commands import Outcome
from dexter.autonomy.vortex.finding import Request as Vortex
from dexter.evals.planning import Request
from dexter.evals.report import Report
from dexter.evals.running import evaluate
from dexter.evals.text import in_words
from dexter.evals.trial import Unfit
from dexter.guard.ledger import Ledger
from dexter.system import git
from dexter.system.errors import InputError

_SHELL_WORDS = {"|", "||", "&&", "&", ";", ">", ">>", "2>&1"}


def words_of(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"The eval has a fault ({error}); correct it.") from None
    if _SHELL_WORDS.intersection(words):
        raise InputError("`dexter eval` runs here without a shell; give it alone.")
    return words


def scored_by(request: Request, vortex: Vortex) -> Vortex:
    """The run pays for the trials, and no agent of it may change the suite."""
    if len(request.chosen_contestants()) > 1:
        raise InputError("A score is that of one contestant; name one in the eval.")
    own, usual = request.options, vortex.options
    options = replace(
        own,
        model=own.model or usual.model,
        api_key=None if own.model else usual.api_key,
        sandbox=usual.sandbox if own.sandbox is None else own.sandbox,
        approve=usual.approve,
    )

    async def score(ledger: Ledger, checkout: Path) -> Outcome:
        reports: list[Report] = []
        asked = replace(request, options=options, checkout=checkout)
        work = evaluate(asked, lambda line: None, reports.append, ledger)
        try:  # apart from the run's trail, which would list each trial as a check
            await asyncio.create_task(work, context=contextvars.Context())
        except Unfit as error:  # the change has broken it
            return Outcome(vortex.eval, error.exit_code, str(error), 0)
        return Outcome(vortex.eval, 0, text := in_words(reports[0]), 0, text)

    top = git.top(request.cwd)
    inside = (f for f in request.suite_folders() if top in f.parents)
    suites = (os.path.relpath(f, request.cwd) for f in inside if not request.cwd.is_relative_to(f))
    terms = replace(vortex.terms, protect=(*vortex.terms.protect, *suites))
    return replace(vortex, scorer=score, terms=terms)
