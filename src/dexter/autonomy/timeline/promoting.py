"""Merging a branch into the main line, which moves only once the checks pass on the result."""

import re
import shlex
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.ai.transport import Transport
from dexter.autonomy import records
from dexter.autonomy.build.events import Acceptance
from dexter.autonomy.checkout import Checkout
from dexter.autonomy.checks import Checks
from dexter.autonomy.commands import Commands
from dexter.autonomy.keepalive.finding import ITEM_BRANCHES, WORK_BRANCHES
from dexter.autonomy.recovery_note import RecoveryNote
from dexter.autonomy.repository import Repository
from dexter.autonomy.terms import Terms
from dexter.autonomy.timeline import demands, landing, merging, resolving, trial
from dexter.autonomy.timeline.branches import HEADS, Branches, is_dexters
from dexter.autonomy.timeline.demands import Demands
from dexter.autonomy.timeline.landing import Line
from dexter.autonomy.trail.activity import place, recorded
from dexter.autonomy.voice import Voice
from dexter.autonomy.workspace import Work, Workspace
from dexter.guard.environment import command_environment
from dexter.guard.places import Places
from dexter.guard.secrets import Secrets
from dexter.runtime.guards import start_sandbox
from dexter.runtime.options import Options
from dexter.runtime.preflight import Preflight
from dexter.system import trees
from dexter.system.errors import DexterError, InputError
from dexter.system.git_command import Git
from dexter.system.paths import PROJECT_DIR
from dexter.system.text import listed, one_line, well_formed

_SHOWN_LINES = 30
"""Of a failed command's output."""
_SQUASHED = "Dexter-Squashed: "
"""In a squash's message, before the commit that a merge would have had as its second parent."""


class Request(Struct, frozen=True, kw_only=True):
    options: Options
    """The directory, the sandbox, and the model and caps of the agent for conflicts."""
    branch: str | None = None
    """By default the current one if it is Dexter's, else Dexter's only one."""
    into: str | None = None
    squash: bool = False
    terms: Terms = Terms()
    """What the user names in place of the recorded ones."""


class Promoted(Struct, frozen=True, kw_only=True):
    branch: str
    into: str
    commit: str | None = None
    """None if the main line had all of it already."""
    passed: tuple[str, ...] = ()
    """The commands."""
    resolved: tuple[str, ...] = ()
    """The files that the agent edited."""


class Plan(Struct, frozen=True):
    branch: str
    tip: str
    line: Line
    base: str | None
    """The main line's commit, here or else at `origin`."""
    demands: Demands
    landed: bool
    """The main line has all of it already."""


async def promote(repository: Repository, request: Request, voice: Voice) -> Promoted:
    """If it raises, no ref and no working file has changed."""
    with repository.held(), repository.tidied():
        here = Checkout(repository, repository.checkout, voice.tell)
        plan = await plan_of(here, request)
        place(repository, plan.branch)
        if plan.landed:
            return Promoted(branch=plan.branch, into=plan.line.name)
        if not plan.demands.terms.check:
            raise InputError(
                f"{plan.branch} records no check, and {plan.line.name} moves only once one passes; "
                "name it with --check CMD."
            )
        try:
            async with AsyncExitStack() as closing:
                promoted = await _tried(here, plan, request, voice, closing)
            if promoted.commit:
                await landing.land(here, plan.line, promoted.commit)
                recorded(promoted.commit, f"Promote {plan.branch} into {plan.line.name}")
        except InputError:
            raise
        except DexterError as error:
            cause = str(error).rstrip(".")
            raise type(error)(f"{cause}; {plan.line.name} is as it was.") from None
        return promoted


async def plan_of(here: Checkout, request: Request) -> Plan:
    """It changes nothing."""
    repository, branches = here.repository, await Branches.of(here.repository)
    branch = _default(branches) if request.branch is None else branches.named(request.branch)
    tip = await RecoveryNote(repository, branch).trusted() or branches.every[branch]
    if tip != branches.every[branch]:
        here.tell(f"A run on {branch} was cut short, so its unfinished step is left out.")
    inside = Path(request.options.cwd or ".").resolve().relative_to(here.top)
    wanted = await demands.of(here.git, tip, request.terms, f"{inside}/" * bool(inside.parts))
    usual = branches.main_line(wanted.mains)
    into = usual if request.into is None else request.into
    if into and into not in (usual, branches.current):  # those two may have no commit yet
        into = branches.named(into)
    if not into or not await here.git.succeeds("check-ref-format", HEADS + into):
        raise InputError("It is not clear which branch is the main line; name it with --into.")
    if into == branch:
        raise InputError(f"{into} cannot be merged into itself; name another branch, or --into.")
    if await RecoveryNote(repository, into).trusted():
        raise InputError(
            f"A run on {into} was cut short; resume it, or run `dexter timeline jump {into}`."
        )
    line, base = Line(into, branches.tips.get(into)), branches.every.get(into)
    landed = bool(base and await here.git.succeeds("merge-base", "--is-ancestor", tip, base))
    return Plan(branch, tip, line, base, wanted, landed)


def _default(branches: Branches) -> str:
    ours = [name for name in branches.every if is_dexters(name) and "-aside-" not in name]
    ours = [name for name in ours if not name.startswith((ITEM_BRANCHES, WORK_BRANCHES))]
    if branches.current and branches.head and is_dexters(branches.current):
        return branches.current
    if len(ours) != 1:
        among = f"Dexter has several branches ({listed(ours)})" if ours else "Dexter has no branch"
        raise InputError(f"{among}; name the one to promote.")
    return ours[0]


async def _tried(
    here: Checkout, plan: Plan, request: Request, voice: Voice, closing: AsyncExitStack
) -> Promoted:
    """Its commit has passed, and is in the repository but on no branch."""
    options = replace(request.options, sandbox=request.options.sandbox is not False)
    closing.push_async_callback((transport := Transport()).close)
    preflight = Preflight(options, transport, voice.tell)
    promoted = Promoted(branch=plan.branch, into=plan.line.name)
    voice.tell(f"Merging {plan.branch} into {plan.line.name}, in a copy of the repository.")
    if plan.demands.build and (effort := plan.demands.build.current):
        voice.tell(f"Its build is not finished: {effort.feature} is under way.")
    copy = await closing.enter_async_context(trial.opened(here.repository, plan.tip))
    tests = plan.demands.acceptance(copy.top)
    merged = await _merged(copy, plan, tests)
    if plan.base and merged.tree == await trees.tree_of(copy.git, plan.base) and request.squash:
        return promoted
    if merged.taken:
        voice.tell(f"Both sides changed {listed(merged.taken)}; the branch's version is taken.")
    await landing.require_ready(here, plan.line, await _bring_home(here, copy, merged.tree, b"\n"))

    workspace = await Workspace.enter(copy, trial.BRANCH)
    await workspace.stage(Work(merged.tree, workspace.tip))
    (cwd := copy.top / plan.demands.folder).mkdir(parents=True, exist_ok=True)
    sandbox = await start_sandbox(options, preflight.settings, Places(cwd), closing)
    await (secrets := Secrets(preflight.credentials, voice.tell)).load()
    tree = merged.tree
    if merged.conflicts:
        tree = await resolving.resolve(workspace, merged, options, preflight, voice)
    parents = [plan.base] if request.squash else [plan.base, plan.tip]
    commit = await _bring_home(here, copy, tree, _message(plan, request.squash, tests), *parents)

    wanted, credentials = preflight.settings.worktree, preflight.credentials
    await workspace.stage(work := Work(tree, workspace.tip))
    usual = command_environment(credentials, here.top)
    variables, lacking = await trial.furnish(copy, here, wanted.copy, usual)
    commands = Commands(cwd, command_environment(credentials, cwd, variables), sandbox, secrets)
    checks, terms = Checks(workspace, commands, voice), plan.demands.terms
    setup = wanted.setup.strip() and f"cd {shlex.quote(str(copy.top))} || exit\n{wanted.setup}"
    checks.terms = replace(terms, setup=terms.setup or setup or None)
    passed = await _check(checks, work, tests, lacking, voice)
    return replace(promoted, commit=commit, passed=passed, resolved=tuple(merged.conflicts))


async def _merged(copy: Checkout, plan: Plan, tests: Mapping[str, Acceptance]) -> merging.Merged:
    """An agent must not rewrite what the result is judged by, so there the branch wins."""
    if not plan.base:
        return merging.Merged(await trees.tree_of(copy.git, plan.tip), {}, [])
    files = {name for each in tests.values() for name in each.files}

    def branch_wins(path: str) -> bool:
        return path in files or PROJECT_DIR in path.split("/")[:-1]

    main = await _with_squashed(copy.git, plan.base, plan.tip)
    return await merging.merge(copy, main, plan.tip, branch_wins, plan.demands.terms.protects)


async def _with_squashed(git: Git, main: str, tip: str) -> str:
    """The main line as if its squashes of the branch had been merges, so that no conflict that was
    resolved in one comes up again."""
    log = ("log", "--no-show-signature", "--format=%B", "--basic-regexp", f"--grep=^{_SQUASHED}")
    messages = await git.text(*log, f"{tip}..{main}", "--")
    if named := set(re.findall(rf"^{_SQUASHED}(\w+)$", messages, re.MULTILINE)):
        named &= set((await git.text("rev-list", f"{main}..{tip}", "--")).split())
    if not named:
        return main
    return await trees.commit(git, await trees.tree_of(git, main), b"\n", main, *named)


async def _bring_home(
    here: Checkout, copy: Checkout, tree: str, message: bytes, *parents: str | None
) -> str:
    commit = await trees.commit(copy.git, tree, message, *parents)
    await copy.git.run("update-ref", ref := "refs/dexter/result", commit)
    await here.git.run(*landing.FETCH, "--", str(copy.top), ref)
    return commit


def _message(plan: Plan, squash: bool, tests: Mapping[str, Acceptance]) -> bytes:
    """Names come from outside, and must not make it read as a record."""
    verb = "Squash" if squash else "Merge"
    subject = one_line(well_formed(f"{verb} {plan.branch} into {plan.line.name}"))
    body = f"\nFeatures: {listed(tests, len(tests))}\n" if tests else ""
    forms = (f"{subject}\n{body}", f"{subject}\n", f"{verb} a branch\n")
    trailer = f"\n{_SQUASHED}{plan.tip}\n" if squash else ""
    return (next(form for form in forms if not records.imitates(form)) + trailer).encode()


async def _check(
    checks: Checks, work: Work, tests: Mapping[str, Acceptance], lacking: list[str], voice: Voice
) -> tuple[str, ...]:
    commands = {checks.terms.check or "": "The check"}
    for feature, each in tests.items():
        commands.setdefault(each.command, f"The acceptance command of {feature},")
    failure = await checks.set_up(work)
    for command, what in commands.items():
        if not failure:
            voice.tell(f"Running `{one_line(command)}` on the result.")
            failure = await checks.failure_of(what, command, work)
    if not failure:
        return tuple(commands)
    if output := failure.detail.strip():
        voice.tell("\n".join(f"  {line}" for line in output.split("\n")[-_SHOWN_LINES:]))
    if lacking:
        voice.tell(f"The copy lacks the ignored {listed(lacking)}; worktree.copy can name them.")
    raise DexterError(f"{failure.reason} on the merged result")
