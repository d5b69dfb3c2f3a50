"""What every front end says of permission modes, and asks of trust."""

from msgspec.structs import replace

from dexter.agent import events
from dexter.extensions.skills import other_agents
from dexter.guard.settings import Mode
from dexter.guard.trust import Trust
from dexter.runtime.loading import find_project
from dexter.runtime.mcp_servers import projects_servers
from dexter.runtime.session_series import SessionSeries
from dexter.runtime.ui import UI
from dexter.system.errors import InputError
from dexter.system.text import visible

MODE_MEANINGS: dict[Mode, str] = {
    "read-only": "nothing is changed",
    "ask": "asks before every change",
    "auto": "asks before what cannot be undone or leaves the machine",
    "unrestricted": "never asks, unless a rule of yours says so",
}
_SHOWN_FILES = 8


async def settle_trust(ui: UI, trust: Trust) -> bool | None:
    """Record the user's answer and return it. None if there is none."""
    names = trust.changed or list(trust.files)
    more = f" and {len(names) - _SHOWN_FILES} more" * (len(names) > _SHOWN_FILES)
    lead = "Changed since you trusted it" if trust.changed else "Files"
    question = (
        f"Trust {trust.folder}?\n"
        "It can run code as you, and change permissions and where your keys are sent.\n"
        f"{lead}: {', '.join(names[:_SHOWN_FILES])}{more}"
    )
    if (trusted := await ui._trusts(visible(question))) is not None:
        trust.decide(trusted)
    return trusted


async def _decide_trust(series: SessionSeries, trust: Trust) -> bool | None:
    """As `settle_trust`, and tell the outcome."""
    if (trusted := await settle_trust(series.extensions.ui, trust)) is not None:
        outcome = "is loaded" if trusted else "is not loaded; /trust changes that"
        series.extensions.emit(events.Notice(f"{trust.folder} {outcome}.", "info"))
    return trusted


async def ask_trust(series: SessionSeries) -> None:
    """Before a session opens, if its project's folder waits for the user's word."""
    if not (project := series.project).notice:
        return
    if not project.trust:
        series.extensions.bus.warn(project.notice)
    elif await _decide_trust(series, project.trust):
        series.reload()
    else:
        series.project = replace(project, notice="")


async def review_trust(series: SessionSeries) -> bool:
    """Ask again about all that the project offers. Says whether the session must open anew."""
    from dexter.extensions.mcp import trust

    cwd, ui = series.state.cwd, series.extensions.ui
    project, skills = find_project(cwd, None), other_agents.projects_folders(cwd, None)
    servers, _ = projects_servers(cwd)
    if not (project.trust or servers.untrusted or any(folder.trust for folder in skills)):
        raise InputError(project.notice or "This project has no settings or extensions to trust.")
    answers = [
        await _decide_trust(series, project.trust) if project.trust else None,
        await trust.ask_trust(servers, ui) if servers.untrusted else None,
    ]
    if answered := await other_agents.ask(ui, skills) or answers != [None, None]:
        series.options = replace(series.options, approve=None)
    return answered
