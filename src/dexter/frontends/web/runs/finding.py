"""Every run that this machine knows, and one by its id."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy.repository import Repository
from dexter.autonomy.trail import reading
from dexter.autonomy.trail.state import Summary
from dexter.frontends.web.projects import HERE, Project, projects
from dexter.frontends.web.routing import Missing
from dexter.frontends.web.runs import loops, recorded
from dexter.frontends.web.runs.fanouts import fanouts
from dexter.frontends.web.runs.run import Run
from dexter.frontends.web.runs.versions import Version
from dexter.system.errors import DexterError, InputError
from dexter.system.paths import project_root
from dexter.system.text import one_line, well_formed

_titles: dict[tuple[Repository, str], str] = {}


class Found(Struct, frozen=True):
    """A title costs calls of git, so only the runs that are shown get one."""

    run: Run
    version: Version | None = None

    async def titled(self) -> Run:
        run, version = self.run, self.version
        if run.title or not version:
            return run
        key = version.repository, version.run
        if key not in _titles and run.commit and run.kind != "keepalive":
            with suppress(DexterError, OSError):
                if title := await recorded.title_at(version, run.commit):
                    _titles[key] = title
        return replace(run, title=_titles.get(key) or run.run)


async def every_run(here: Path) -> list[Found]:
    """The newest first."""
    known, trails = projects(here), reading.summaries()
    found = [each async for each in _loops(known, trails, lambda run: True)]
    for run in (*_starts(trails), *await asyncio.to_thread(fanouts)):
        found.append(Found(_placed(run, known)))
    return sorted(found, key=lambda each: each.run.updated, reverse=True)


async def one_run(here: Path, id: str, project: str = HERE) -> Run:
    """A clone has the same ids, so that project's is preferred. Raises `Missing`."""
    known = sorted(projects(here), key=lambda each: each.id != project)
    trails, run = reading.summaries(), id.partition(":")[0]
    versions = []
    async for each in _loops(known, trails, run.__eq__):
        if each.run.id == id:
            return await each.titled()
        versions += [each] * (id == run)
    if versions:  # the first is gone, or was never here
        return await max(versions, key=lambda each: each.run.updated).titled()
    is_fanout = re.fullmatch(r"[0-9a-f]{8}", id)
    for other in await asyncio.to_thread(fanouts, id) if is_fanout else _starts(trails, id):
        return _placed(other, known)
    raise Missing(f"There is no run {one_line(id, 80)!r} on this machine.")


async def _loops(
    known: Sequence[Project], trails: Sequence[Summary], wanted: Callable[[str], bool]
) -> AsyncIterator[Found]:
    by_repository: dict[str, list[Summary]] = defaultdict(list)
    by_run: dict[tuple[str, str], list[Summary]] = defaultdict(list)
    for trail in trails:
        if trail.placed and trail.run:
            by_repository[trail.placed.repository].append(trail)
            by_run[trail.placed.repository, trail.run].append(trail)
    for project in known:
        try:
            repository = Repository.at(project.folder)
        except InputError:
            continue
        shared, folder = well_formed(str(repository.shared)), well_formed(str(repository.checkout))
        survey, versions = await loops.versions(repository, by_repository[shared])
        superseded, forks = loops.superseded(versions), Counter(each.run for each in versions)
        for version in (version for version in versions if wanted(version.run)):
            run = await loops.run_of(version, survey, version.id not in superseded)
            run = loops.with_spend(run, version, by_run[shared, version.run])
            run = replace(run, project=project.id, folder=folder, versions=forks[run.run])
            yield Found(run, version)
            await asyncio.sleep(0)  # the first look reads every ledger


def _starts(trails: Sequence[Summary], id: str | None = None) -> Iterator[Run]:
    """Those that have come to no run: the one with that id, or else each folder's latest, if it is
    under way or has gone wrong. A schedule that fails every night is news once."""
    latest = {(trail.opened.cwd, trail.opened.loop): trail for trail in trails}
    for trail in (t for t in trails if t.id == id) if id is not None else latest.values():
        opened, closed = trail.opened, trail.closed
        if trail.run or opened.loop == "promote" or (closed and (closed.report or not closed.code)):
            continue
        status, reason = loops.state_of(trail)
        yield Run(
            id=trail.id,
            run=trail.id,
            kind=opened.loop,
            title=f"dexter {opened.loop}",
            folder=opened.cwd,
            status=status,
            headline="Starting" if trail.running else "It did not start",
            reason=reason,
            started=opened.time,
            updated=closed.time if closed else opened.time,
            decisions=tuple(loops.questions_of(trail)) if trail.running else (),
            trails=(trail.id,),
        )


def _placed(run: Run, known: Sequence[Project]) -> Run:
    """In the innermost project that holds its folder."""
    tops = ((str(project_root(each.folder)), each.id) for each in known)
    holding = [(top, id) for top, id in tops if f"{run.folder}/".startswith(f"{top}/")]
    folder, project = max(holding, default=(run.folder, None))
    return replace(run, folder=well_formed(folder), project=project)
