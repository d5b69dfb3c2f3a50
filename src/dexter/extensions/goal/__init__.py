"""`/goal`: one goal for a project, which each of its sessions is told."""

from typing import TYPE_CHECKING

from dexter.agent import hooks
from dexter.runtime.extension_api import ExtensionAPI
from dexter.system.paths import Place

if TYPE_CHECKING:
    from dexter.extensions.goal.pin import Pin


def setup(api: ExtensionAPI) -> None:
    if api.is_child:  # its task is all that it has to do, and a model may have written that
        return

    def pin() -> "Pin":
        from dexter.extensions.goal.pin import Pin

        return Pin(api)

    def used() -> bool:
        return Place.GOALS.path.exists()

    api.register_command("goal", lambda text: pin().command(text), "Pin, show or clear the goal")
    api.on(hooks.SessionStart, lambda hook: pin().show() if api.ui.interactive and used() else None)
    api.on(hooks.BeforeAgentStart, lambda hook: pin().tell(hook) if used() else None)
    api.on(hooks.BeforeCompact, lambda hook: pin().carry_over(hook) if used() else None)
