"""A checklist that the model keeps, shown above the editor and by `/todo`.

It lives in the session, so it follows resumes and branches, and it outlasts a compaction.
"""

from msgspec import Struct

from dexter import ExtensionAPI, Tool, ToolContext, hooks

KEY = "todo.lines"


class Step(Struct):
    text: str
    done: bool = False


class Arguments(Struct):
    steps: list[Step]


def setup(api: ExtensionAPI) -> None:
    def lines() -> list[str]:
        return api.recall(KEY) or []

    def show(hook: object = None) -> None:
        api.ui.set_widget(KEY, lines() or None)

    async def replace(args: Arguments, context: ToolContext) -> str:
        api.remember(KEY, [f"[{'x' if step.done else ' '}] {step.text}" for step in args.steps])
        show()
        return f"{sum(step.done for step in args.steps)} of {len(args.steps)} done."

    def carry_over(hook: hooks.BeforeCompact) -> hooks.BeforeCompact | None:
        if not lines():
            return None
        return hook.replace(message="\n".join([hook.message or "", "Your checklist:", *lines()]))

    about = "Keep a checklist for work of several steps. Give the whole list each time."
    # It touches none of the user's files, so it needs no approval in any mode.
    api.register_tool(Tool("todo", about, Arguments, replace, listed=True, effects=lambda *_: ()))
    api.register_command("todo", lambda rest: "\n".join(lines()) or "No steps.", "Show the steps")
    api.on(hooks.SessionStart, show)
    api.on(hooks.BeforeCompact, carry_over)
