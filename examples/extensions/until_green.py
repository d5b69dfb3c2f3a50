"""Runs a check whenever the model says that it is done, and sends it back to work on a failure.

dexter -e until_green.py --until "pytest -q" -p "Make the parser accept tabs"
"""

from dexter import ExtensionAPI, hooks

MAX_RETURNS = 3
MAX_CHARS = 4000
CHECK_SECONDS = 600


def setup(api: ExtensionAPI) -> None:
    returns = 0

    def start_afresh(hook: hooks.Input) -> None:
        nonlocal returns
        returns = 0

    async def check(end: hooks.BeforeAgentEnd) -> hooks.BeforeAgentEnd | None:
        nonlocal returns
        # A subagent has only a part of the work, so the check is not its to pass.
        if api.is_child or not (command := str(api.flag("until"))):
            return None
        done = await api.exec(["sh", "-c", command], timeout=CHECK_SECONDS)
        if done.code == 0:
            return None
        if returns == MAX_RETURNS:
            api.notify(f"`{command}` still fails after {MAX_RETURNS} more tries.")
            return None
        returns += 1
        return end.replace(
            follow_up=f"`{command}` fails. Fix the cause, and do not weaken the check.",
            message=f"The end of its output:\n{done.output[-MAX_CHARS:]}",
        )

    api.register_flag("until", "a command that must pass before the work ends", default="")
    api.on(hooks.Input, start_afresh)
    api.on(hooks.BeforeAgentEnd, check)
