"""The timeline's graph, one step of it, and jumping and removing."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from msgspec import Meta, Struct, structs

from dexter.autonomy import status_log
from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline import changes, graph, jumping, removing
from dexter.autonomy.trail import reading
from dexter.frontends import timeline_text
from dexter.frontends.web.cleaning import exact, masker, prose
from dexter.frontends.web.markdown import tree
from dexter.frontends.web.refs import refs_stamp
from dexter.frontends.web.routing import Missing, Where, get, post
from dexter.frontends.web.starting.launch import at_work
from dexter.frontends.web.transcripts import id_of
from dexter.guard.masking import Mask
from dexter.system import git
from dexter.system.errors import DexterError, InputError
from dexter.system.git_command import GitMissing
from dexter.system.text import well_formed

MAX_NAME_CHARS = 1024
Name = Annotated[str, Meta(max_length=MAX_NAME_CHARS, pattern=r"^[^\x00]+\Z")]


class Seen(Struct, frozen=True):
    seen: str = ""
    """As in the last answer. While it holds, the graph is neither read nor sent."""


class Commit(Struct, frozen=True):
    commit: Annotated[str, Meta(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})\Z")]


class Branch(Struct, frozen=True):
    branch: Name


class Removal(Branch, frozen=True):
    commits: frozenset[str]
    """Those whose loss the user was shown."""


class Jump(Struct, frozen=True):
    target: Name
    changes: jumping.Changes | None = None


async def timeline(where: Where, arguments: Seen) -> dict[str, object]:
    try:
        repository = where.repository
    except (Missing, GitMissing):
        raise
    except InputError as error:
        return {"seen": "none", "problem": well_formed(str(error))}
    stamp = refs_stamp(repository)
    answer: dict[str, object] = {"seen": stamp, "busy": _at_work(repository)}
    if stamp == arguments.seen:
        return answer
    found, mask = await graph.read(repository), (await masker()).mask
    nodes = await asyncio.to_thread(lambda: tuple(_cleaned(node, mask) for node in found.nodes))
    found = structs.replace(found, nodes=nodes)
    return answer | {"timeline": found, "mostCommits": graph.MAX_COMMITS}


def _cleaned(node: graph.Node, mask: Mask) -> graph.Node:
    name, feature, reason = (t and prose(mask(t)) for t in (node.name, node.feature, node.reason))
    return structs.replace(node, subject="", name=name or "", feature=feature, reason=reason)


def _at_work(repository: Repository) -> dict[str, object] | None:
    if trail := at_work(repository.checkout):
        return {"run": trail.run, "trail": trail.id, "promoting": trail.opened.loop == "promote"}
    return {} if (beat := status_log.heartbeat(repository)) and beat.running else None


async def step(where: Where, arguments: Commit) -> dict[str, object]:
    if not (found := await changes.of(where.repository, arguments.commit)):
        raise Missing("This repository has no such commit.")
    return await asyncio.to_thread(_step, found, (await masker()).mask)


def _step(found: changes.Changes, mask: Mask) -> dict[str, object]:
    commit = found.sides[-1]
    making = reading.making_of(found.run, commit) if found.run else _promotion_of(commit)
    command = " ".join(["git", "diff" if found.sides[1:] else "show", *found.sides])
    return {
        "patch": exact(mask(found.patch)),
        "cut": command if found.cut else None,
        "agentCommits": found.agent_commits,
        "documents": [
            {"name": exact(each.name), "tree": None if each.text is None else tree(mask(each.text))}
            for each in found.documents
        ],
        "moreDocuments": found.more_documents,
        "making": making and _making(making),
    }


def _promotion_of(commit: str) -> reading.Making | None:
    trails = (t for t in reading.summaries() if t.opened.loop == "promote" and t.records)
    return next(filter(None, (reading.work(t.id).commits.get(commit) for t in trails)), None)


def _making(making: reading.Making) -> dict[str, object]:
    return {
        "usage": making.usage,
        "agents": [
            {
                "transcript": agent.started.transcript and id_of(agent.started.transcript),
                "durationMs": agent.ended.duration_ms if agent.ended else 0,
            }
            for agent in making.agents
        ],
        "checks": [
            {
                "command": exact(check.started.command),
                "shouldFail": check.started.should_fail_for is not None,
                "code": check.ended and check.ended.code,
                "output": prose(check.ended.output) if check.ended else "",
                "durationMs": check.ended.duration_ms if check.ended else 0,
            }
            for check in making.checks
        ],
    }


async def jump(where: Where, arguments: Jump) -> dict[str, object]:
    """With uncommitted changes and no word on them, it only names them."""
    try:
        with _noting() as notes:
            target, way = arguments.target, arguments.changes
            jumped = await jumping.jump(where.repository, target, way, notes.append)
    except jumping.Dirty as dirty:
        return {"dirty": [exact(well_formed(path)) for path in dirty.paths]}
    return {
        "branch": well_formed(jumped.branch),
        "name": (await masker()).mask(jumped.name),
        "forked": jumped.forked,
        "inABuild": jumped.in_a_build,
        "notes": list(map(well_formed, notes)),
    }


async def removal(where: Where, arguments: Branch) -> dict[str, object]:
    found = await removing.loss_of(repository := where.repository, arguments.branch)
    mask = (await masker()).mask
    return {
        "commits": [each.commit for each in found.steps],
        "named": [prose(mask(each.name)) for each in found.named],
        "checkedOut": git.current_branch(repository.checkout) == found.branch,
    }


async def remove(where: Where, arguments: Removal) -> dict[str, object]:
    now = await removing.loss_of(repository := where.repository, arguments.branch)
    shown = tuple(each for each in now.steps if each.commit in arguments.commits)
    with _noting() as notes:
        removed = await removing.remove(repository, structs.replace(now, steps=shown), notes.append)
    return {"said": timeline_text.of_removal(removed), "notes": list(map(well_formed, notes))}


@contextmanager
def _noting() -> Iterator[list[str]]:
    """A verb that fails may have set changes aside already, so its error repeats what it told."""
    notes: list[str] = []
    try:
        yield notes
    except DexterError as error:
        error.args = (" ".join([str(error), *notes]),)
        raise


ROUTES = (
    get("timeline", Seen, timeline),
    get("timeline/step", Commit, step),
    post("timeline/jump", Jump, jump),
    get("timeline/removal", Branch, removal),
    post("timeline/remove", Removal, remove),
)
