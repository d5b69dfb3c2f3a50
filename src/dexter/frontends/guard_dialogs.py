"""What every front end says of permission modes, and asks of trust."""

from dexter.guard.settings import Mode
from dexter.guard.trust import Trust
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
