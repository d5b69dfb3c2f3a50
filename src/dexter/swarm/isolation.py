"""Giving a task a worktree and a branch of its own."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.result import Result
from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.guard.environment import command_environment
from dexter.guard.places import real, within
from dexter.runtime.instructions import read_instructions
from dexter.runtime.lineage import Lineage
from dexter.runtime.loading import find_project, load
from dexter.runtime.opening import session_place, working_directory
from dexter.runtime.settings import Settings, load_settings
from dexter.swarm.reporter import Reporter
from dexter.swarm.task import Task
from dexter.swarm.worktrees import Closed, Source, Worktree, furnish, recover, suggestion, sweep
from dexter.system.errors import DexterError
from dexter.system.paths import Place, project_root, session_folder
from dexter.system.text import one_line

_SUBJECT_CHARS = 72


class Workplace(Struct):
    task: Task
    lineage: Lineage
    notes: tuple[str, ...] = ()
    failure: str | None = None
    """Why the worktree is not fit for the task, which is then not to be started."""
    branch: str | None = None

    def completed(self, result: Result) -> Result:
        """After the `with` block: with the branch, if it holds anything."""
        return replace(result, branch=self.branch, notes=(*result.notes, *self.notes))


def check(task: Task) -> None:
    """Raises `InputError` if the task is to be isolated and cannot be."""
    if task.isolation:
        Source.at(working_directory(task, load_settings))


@asynccontextmanager
async def isolated(
    task: Task, lineage: Lineage, branch: str, reporter: Reporter, warn: Callable[[str], None]
) -> AsyncIterator[Workplace]:
    """However the block ends, the work is committed and the worktree removed."""
    cwd = working_directory(task, load_settings)
    source, lineage = Source.at(cwd), replace(lineage, origin=lineage.origin or cwd)
    settings = lineage.settings(
        load_settings(find_project(lineage.origin or cwd, task.approve).folder)
    )
    confined = lineage.options(task).sandbox
    sandbox = (
        settings.sandbox if (settings.sandbox.enabled if confined is None else confined) else None
    )
    reporter.does("making a worktree")
    for news in await sweep():
        warn(news)
    if not (settings.worktree.setup or settings.worktree.copy) and (
        advice := await suggestion(source.checkout)
    ):
        warn(advice)
    place = Workplace(task, lineage)
    shipped = within(source.checkout, real(Place.CLUSTER.path))  # nobody works in a worker's copy
    if not shipped and (left := await source.uncommitted(sandbox)):
        names = one_line(", ".join(left))
        place.notes += (f"The worktree lacks the checkout's uncommitted changes ({names}).",)
    worktree = await Worktree.open(source, branch, sandbox=sandbox, tell=warn)
    try:
        if settings.worktree.setup:
            reporter.does(settings.worktree.setup)
        try:
            await _move_in(place, worktree, source, cwd, settings)
        except DexterError as error:
            place.failure = str(error)
        for note in place.notes:
            warn(note)
        yield place
    finally:
        closed = await worktree.close(one_line(task.prompt, _SUBJECT_CHARS) or "Do a task")
        place.branch, place.notes = closed.branch, (*place.notes, *closed.notes)
        for note in closed.notes:
            warn(note)


async def tidy(branch: str, task: Task) -> Closed:
    """Do the same for a task whose process is gone, if need be."""
    source = Source.at(working_directory(task, load_settings))
    return await recover(source.repository, branch)


async def _move_in(
    place: Workplace, worktree: Worktree, source: Source, cwd: Path, settings: Settings
) -> None:
    task, lineage = place.task, place.lineage
    # Extensions can name providers, whose keys the set-up command must not get either.
    added = {}
    if settings.worktree.setup:
        with (extensions := load(task, lineage)[1]).closing:
            added = extensions.all.providers
    credentials = Credentials(Providers(added), lineage.keys)
    environment = command_environment(credentials, cwd, lineage.variables)
    checkouts = list(dict.fromkeys([source.checkout, project_root(lineage.origin or cwd)]))
    furnished = await furnish(worktree, checkouts, settings.worktree, environment)
    place.notes += furnished.notes

    inside = worktree.path / cwd.relative_to(source.checkout)
    if real(inside) != inside:
        raise DexterError(f"{cwd} is a link in the last commit; commit the folder that it is now.")
    inside.mkdir(parents=True, exist_ok=True)
    system_prompt = Path(__file__).with_suffix(".md").read_text("utf-8").strip()
    system_prompt = system_prompt.format(
        worktree=worktree.path, branch=worktree.branch, checkout=source.checkout
    )
    appended = task.append_system_prompt or [read_instructions(Place.APPENDED_PROMPT.path)]
    place.lineage = replace(lineage, variables=lineage.variables | furnished.variables)
    place.task = replace(
        task,
        cwd=inside,
        files=[cwd / Path(file).expanduser() for file in task.files],
        session_dir=session_place(task, settings)[1] or session_folder(cwd),
        append_system_prompt=[*filter(None, appended), " ".join([system_prompt, *place.notes])],
    )
