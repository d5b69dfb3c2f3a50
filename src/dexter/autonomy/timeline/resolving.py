"""The one agent that resolves a merge's conflicts."""

from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from dexter.autonomy.agents import Agents, Brief, BudgetItem
from dexter.autonomy.budget import Budget, with_default_cap
from dexter.autonomy.pause import Paused
from dexter.autonomy.run_state import RunState
from dexter.autonomy.timeline import merging
from dexter.autonomy.timeline.merging import Merged
from dexter.autonomy.voice import Voice
from dexter.autonomy.workspace import Work, Workspace
from dexter.guard.limits import Limits
from dexter.guard.rules import rule_for
from dexter.guard.settings import stricter
from dexter.runtime.lineage import Lineage, Rights
from dexter.runtime.options import Options
from dexter.runtime.preflight import Preflight
from dexter.swarm.scheduler import CHILD_MODULE
from dexter.system import trees
from dexter.system.errors import DexterError, LimitReached
from dexter.system.forks import Forks
from dexter.system.text import listed, one_line, well_formed

DEFAULT_DOLLARS = 2.0
DEFAULT_TOKENS = 2_000_000
"""Where a price is unknown or nothing."""
DEFAULT_TURNS = 30
TOOLS = ("read", "edit")
_NAME = "resolver"
_INSTRUCTIONS = Path(__file__).with_name("resolver.md")


async def resolve(
    workspace: Workspace, merged: Merged, options: Options, preflight: Preflight, voice: Voice
) -> str:
    """The resolved tree, which differs from the merge's in its conflicted files alone."""
    trial, settings, cwd = workspace.checkout, preflight.settings, Path(options.cwd or ".")
    voice.tell(f"There are conflicts in {listed(merged.conflicts)}.")
    models = await preflight.billed(options.model, options.api_key)
    caps = with_default_cap(options.limits, models, DEFAULT_DOLLARS, DEFAULT_TOKENS)
    turns = DEFAULT_TURNS if caps.max_turns is None else caps.max_turns
    caps = replace(caps, max_turns=turns, max_depth=1, max_agents=1)
    # Nobody answers its questions, so under `ask` it can write only what a rule allows.
    permissions = replace(
        settings.permissions,
        mode=stricter("ask", settings.permissions.mode),
        allow=tuple(rule_for("write", well_formed(str(trial.top / p))) for p in merged.conflicts),
    )
    rights = Rights(permissions, replace(settings.sandbox, enabled=bool(options.sandbox)), TOOLS)
    lineage = Lineage(rights=rights, origin=cwd, keys=preflight.credentials.keys())
    files = "\n".join(f"- {well_formed(path)}" for path in merged.conflicts)
    prompt = f"{_INSTRUCTIONS.read_text()}\n## Conflicted files\n{files}"
    brief = Brief(prompt, BudgetItem(_NAME), stage="resolve")
    await workspace.stage(Work(merged.tree, workspace.tip))
    run_state, forks = RunState(trial.repository, _NAME), Forks(CHILD_MODULE)
    with closing(Budget(run_state, caps, Limits(), models, settings.subagents, cwd)) as budget:
        voice.tell(f"An agent resolves them, within {turns} turns and {budget.describe()}.")
        chosen = replace(options, tools=TOOLS)
        try:
            agents = Agents(trial.repository, chosen, lineage, budget, forks, voice)
            ended = await agents.run(brief, str(trial.top), {})
        except Paused as cap:
            raise LimitReached(f"The agent was stopped ({str(cap).rstrip('.')})") from None
        finally:
            await forks.close()
            voice.tell(f"It used {budget.standing()}.")
    if ended.failure:
        kind = LimitReached if ended.result.status == "limit" else DexterError
        raise kind(f"The agent was stopped ({ended.failure.reason})")
    if left := merging.unresolved(trial, merged):
        said = one_line(ended.result.answer or "nothing")
        raise DexterError(f"The agent left conflict markers in {listed(left)}, and said {said!r}")
    edited = await workspace.files()
    return await trees.mixed(trial.git, merged.tree, edited, merged.conflicts.__contains__)
