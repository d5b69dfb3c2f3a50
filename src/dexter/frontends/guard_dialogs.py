"""What every front end says of permission modes, and asks of trust."""

from msgspec.structs import replace

from dexter.agent import events
from dexter.guard.settings import Mode
from dexter.guard.trust import Trust
from dexter.runtime.desk import Desk
from dexter.runtime.ui import UI
from dexter.system.text import visible

MEANINGS: dict[Mode, str] = {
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
    if (answer := await ui.select(visible(question), ["No", "Yes"])) is None:
        return None
    trust.decide(trusted := answer == "Yes")
    return trusted


async def decide_trust(desk: Desk, trust: Trust) -> bool | None:
    """As `settle_trust`, and tell the outcome."""
    if (trusted := await settle_trust(desk.extensions.ui, trust)) is not None:
        outcome = "is loaded" if trusted else "is not loaded; /trust changes that"
        desk.extensions.emit(events.Notice(f"{trust.folder} {outcome}.", "info"))
    return trusted


async def ask_trust(desk: Desk) -> None:
    """Before a session opens, if its project's folder waits for the user's word."""
    if not (project := desk.project).notice:
        return
    if not project.trust:
        desk.extensions.bus.warn(project.notice)
    elif await decide_trust(desk, project.trust):
        desk.reload()
    else:
        desk.project = replace(project, notice="")
