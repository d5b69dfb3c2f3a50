"""What promoting a branch would do, starting `dexter timeline promote`, and how that ended."""

import argparse
from typing import Annotated

from msgspec import Meta, Struct

from dexter.autonomy.checkout import Checkout
from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline import promoting, resolving
from dexter.autonomy.timeline.branches import HEADS
from dexter.autonomy.trail import reading
from dexter.frontends.web.api.timeline import Branch
from dexter.frontends.web.cleaning import cleaned, exact, masker
from dexter.frontends.web.routing import Missing, Where, get, post
from dexter.frontends.web.starting.choices import Field
from dexter.frontends.web.starting.earlier import last_start
from dexter.frontends.web.starting.launch import launch
from dexter.runtime.options import Options, with_provider
from dexter.system import git
from dexter.system.text import well_formed

_MOST = 10**12


class Promotion(Branch, frozen=True, rename="camel"):
    squash: bool = False
    check: Field = ""
    max_cost: Annotated[float, Meta(gt=0, le=_MOST)] | None = None
    max_tokens: Annotated[int, Meta(gt=0, le=_MOST)] | None = None


class Trail(Struct, frozen=True):
    trail: str


async def promotion(where: Where, arguments: Branch) -> dict[str, object]:
    plan, mask = await _plan(where, arguments.branch), (await masker()).mask
    terms = plan.demands.terms
    return {
        "branch": well_formed(plan.branch),
        "into": well_formed(plan.line.name),
        "landed": plan.landed,
        "check": terms.check and exact(mask(terms.check)),
        "setup": terms.setup and exact(mask(terms.setup)),
        "acceptance": bool(plan.demands.build),
        "flags": _flags_of(plan, where.repository),
        "defaultCost": resolving.DEFAULT_DOLLARS,
        "defaultTokens": resolving.DEFAULT_TOKENS,
    }


async def promote(where: Where, wanted: Promotion) -> Trail:
    plan = await _plan(where, wanted.branch)
    values = {
        "--check": wanted.check.strip(),
        "--max-cost": wanted.max_cost,
        "--max-tokens": wanted.max_tokens,
    }
    # No word of ours can be read as a flag: a value follows `=`, and the branch its prefix.
    words = ["timeline", "promote", HEADS + plan.branch, *["--squash"] * wanted.squash]
    words += [f"{flag}={value}" for flag, value in values.items() if value]
    words += _flags_of(plan, where.repository)
    return Trail(launch(words, where.folder))


async def promoted(where: Where, arguments: Trail) -> dict[str, object]:
    if not (trail := reading.summary(arguments.trail)) or trail.opened.loop != "promote":
        raise Missing("There is no such promotion.")
    closed = trail.closed
    return {
        "promoted": closed and closed.report,
        "error": closed and cleaned(closed.error, await masker()),
        "current": well_formed(git.current_branch(where.folder)),
    }


async def _plan(where: Where, branch: str) -> promoting.Plan:
    (repository := where.repository).require_free()
    request = promoting.Request(options=Options(cwd=str(where.folder)), branch=branch)
    here = Checkout(repository, repository.checkout, lambda note: None)
    return await promoting.plan_of(here, request)


def _flags_of(plan: promoting.Plan, repository: Repository) -> list[str]:
    """The model, thinking, sandbox and trust with which the run last went on here."""
    run = plan.demands.run
    trail = last_start(repository, run, plan.branch) if run else None
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in ("model", "provider", "thinking"):
        parser.add_argument(f"--{name}", nargs="?")
    for name in (switches := ("sandbox", "approve")):
        parser.add_argument(f"--{name}", action=argparse.BooleanOptionalAction)
    given = parser.parse_known_args(trail.opened.words if trail else ())[0]
    flags = [f"--{'no-' * (not on)}{n}" for n in switches if (on := getattr(given, n)) is not None]
    flags += [f"--thinking={given.thinking}"] * bool(given.thinking)
    if not given.model:
        return flags
    return [f"--model={with_provider(given.provider, given.model)}", *flags]


ROUTES = (
    get("timeline/promotion", Branch, promotion),
    post("timeline/promote", Promotion, promote),
    get("timeline/promoted", Trail, promoted),
)
