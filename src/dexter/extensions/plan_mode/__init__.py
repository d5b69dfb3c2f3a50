"""`/plan`: the agent only reads, until the user accepts its plan."""

from pathlib import Path

from dexter.agent import hooks
from dexter.agent.result import Result
from dexter.runtime.extension_api import ExtensionAPI
from dexter.system.errors import InputError

KEY = "dexter.plan"
KEEP, CARRY_OUT, EDIT = "Keep planning", "Carry it out", "Edit it first"
_ON, _ENDED = "on", "ended"
"""`ended` lasts until the model has been told."""
_OVER = "Plan mode is over, and you may change things again."
_ACCEPTED = "Carry out the plan."
_COMMAND_MARKS = ("/", "!")
"""Only the editor can run what starts with these."""


def setup(api: ExtensionAPI) -> None:
    def planning() -> bool:
        return bool(api.recall(KEY) == _ON)

    def show(hook: object = None) -> None:
        api.ui.set_status(KEY, "plan mode" if planning() else None)

    def change(state: str | None) -> None:
        if state != api.recall(KEY):
            api.remember(KEY, state)
        show()

    async def plan(task: str) -> Result | str:
        if planning() and not task:
            change(_ENDED)
            return "Plan mode is off."
        change(_ON)
        return await api.session.prompt(task) if task else "Plan mode is on; say what to plan."

    async def proceed(edited: str) -> Result:
        if not planning():
            raise InputError("There is no plan to carry out; start one with /plan.")
        change(_ENDED)
        return await api.session.prompt(
            f"Carry out the plan as I have edited it:\n\n{edited}" if edited else _ACCEPTED
        )

    def brief(hook: hooks.BeforeAgentStart) -> hooks.BeforeAgentStart | None:
        state = api.recall(KEY)
        change(_ON if state == _ON else None)
        if not state:
            return None
        note = Path(__file__).with_name("planning.md").read_text() if state == _ON else _OVER
        return hook.replace(message="\n\n".join(filter(None, [hook.message, note.strip()])))

    async def review(hook: hooks.BeforeAgentEnd) -> hooks.BeforeAgentEnd | None:
        if not (planning() and hook.answer):
            return None
        if not api.ui.interactive:
            api.notify("To carry out this plan, resume the session with the prompt /proceed.")
        answer = await api.ui.select_or_input("What now?", [KEEP, CARRY_OUT, EDIT])
        if answer == CARRY_OUT:
            change(None)
            return hook.replace(follow_up=_ACCEPTED, message=_OVER)
        if not answer or answer == KEEP:
            return None
        if answer == EDIT or answer.startswith(_COMMAND_MARKS):
            api.ui.set_draft(f"/proceed {hook.answer}" if answer == EDIT else answer)
            return None
        return hook.replace(follow_up=answer)

    api.register_command("plan", plan, "Plan a task without changing anything; alone, on or off")
    api.register_command("proceed", proceed, "Carry out the plan, or the one that you give")
    api.on(hooks.SessionStart, show)
    api.on(hooks.BeforeAgentStart, brief)
    api.on(hooks.ToolCall, lambda call: call.replace(read_only=True) if planning() else None)
    api.on(hooks.BeforeAgentEnd, review)
