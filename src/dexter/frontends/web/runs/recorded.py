"""What git says of a run that has printed no report, by the code with which its loop would."""

import re
from pathlib import Path

from msgspec.structs import replace

from dexter.autonomy.build import finding, layout, manifest, standing
from dexter.autonomy.build.events import Event, Started
from dexter.autonomy.build.position import Position
from dexter.autonomy.keepalive import finding as roadmaps
from dexter.autonomy.keepalive import report as keepalive
from dexter.autonomy.keepalive.memory import Memory
from dexter.autonomy.keepalive.run import History
from dexter.autonomy.records import Record
from dexter.autonomy.repository import Repository
from dexter.autonomy.run_state import RunState
from dexter.autonomy.terms import Terms
from dexter.autonomy.timeline.branches import git_of
from dexter.autonomy.vortex import log
from dexter.autonomy.vortex import report as vortex
from dexter.autonomy.vortex.position import Position as Scored
from dexter.frontends.web.runs.from_reports import Report
from dexter.frontends.web.runs.versions import Version
from dexter.system import trees
from dexter.system.documents import parse_document
from dexter.system.files import as_text
from dexter.system.git_command import Git
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

_TITLE_CHARS = 140
_TITLE = re.compile(r"^[#\s]*(?!goal:?\s*$)([^#\s].*)", re.IGNORECASE | re.MULTILINE)
"""The first line, unless that only says that a goal follows."""


async def report_at(version: Version, tip: str) -> Report | None:
    """None if it has recorded nothing. Raises `DexterError` or `ValueError` at damage."""
    read = {"build": _build, "keepalive": _keepalive, "vortex": _vortex}[version.kind]
    return await read(version, tip)


async def title_at(version: Version, commit: str) -> str:
    """Of a build or a vortex. Empty if there is no telling."""
    git, path = git_of(version.repository), version.folder + log.GOAL
    if version.kind == "build":
        started = await finding.start_of(git, commit)
        if not (started and isinstance(started.event, Started)):
            return ""
        path = started.event.folder + layout.GOAL
    found = _TITLE.search(as_text(await log.committed(git, commit, path), path))
    return one_line(found[1], _TITLE_CHARS) if found else ""


async def still_blocked(
    repository: Repository, report: keepalive.Report, tip: str
) -> keepalive.Report:
    """With those of its items that the roadmap still marks there. Raises `DexterError`."""
    roadmap = await roadmaps.read(git_of(repository), tip, report.roadmap)
    marked = {item.title for item in roadmap.items if item.blocked is not None and not item.done}
    return replace(report, items=tuple(item for item in report.items if item.title in marked))


async def build_at(
    git: Git, started: Record[Event], tip: str
) -> tuple[list[Record[Event]], tuple[manifest.Feature, ...]]:
    """Its records and its features. Raises as `report_at` does."""
    position = Position(records := await finding.history(git, started, tip))
    if "manifest_extraction" in position.once:
        return records, ()
    content = await log.committed(git, tip, path := position.started.folder + layout.MANIFEST)
    return records, manifest.features_in(parse_document(as_text(content, path), path, JsonObject))


async def _build(version: Version, tip: str) -> Report | None:
    git = git_of(version.repository)
    if not (started := await finding.start_of(git, tip)) or started.run != version.run:
        return None
    records, features = await build_at(git, started, tip)
    position = Position(records)
    run_state, tree = RunState(version.repository, version.run), await trees.tree_of(git, tip)
    recorded = standing.Recorded(git, position, features, tree, run_state)
    return await recorded.report(version.branch, tip, position.terms or Terms())


async def _keepalive(version: Version, tip: str) -> Report | None:
    git = git_of(version.repository)
    path = await roadmaps.committed(git, tip, version.folder, version.branch)
    folder = path.removesuffix(Path(path).name)
    roadmap, memory = await roadmaps.read(git, tip, path), Memory(version.repository, folder)
    history = await History.of(git, tip, folder)
    return keepalive.Report(
        run=version.run,
        branch=version.branch,
        commit=tip,
        roadmap=path,
        status="paused",
        items=keepalive.verdicts(roadmap, history, memory),
        check=memory.kept.terms.check if memory.kept.terms else None,
        unpromoted=version.branch == roadmaps.LASTING and bool(history.latest),
    )


async def _vortex(version: Version, tip: str) -> Report | None:
    git = git_of(version.repository)
    lines = log.latest_run(await log.committed(git, tip, version.folder + log.LOG))
    if not lines or lines[0].run != version.run:
        return None
    run_state = RunState(version.repository, version.run)
    return await vortex.recorded(git, Scored(lines), version.branch, tip, run_state)
