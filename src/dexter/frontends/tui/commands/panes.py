"""`/tmux`."""

from dexter.frontends.tui.app import App
from dexter.swarm.panes import PANES, tmux
from dexter.system.errors import InputError, sentence
from dexter.system.units import plural

_SWITCH = {"on": True, "off": False}


async def describe_or_switch(app: App, rest: str) -> None:
    if rest:
        if rest.lower() not in _SWITCH:
            raise InputError("/tmux takes on, off or nothing.")
        PANES.choice = _SWITCH[rest.lower()]
    if not PANES.enabled(app.series.settings.subagents.tmux):
        await PANES.close(running_too=True)
        lines = ["Panes for subagents are off; /tmux on turns them on."]
    else:
        now = f"{plural(PANES.count, 'pane')} open" if PANES.count else "none open"
        window = f"They are in the window {tmux.NAME} of this tmux session"
        where = f"{window} while tasks run." if tmux.inside() else f"To watch, run: {tmux.ATTACH}"
        lines = [f"Panes for parallel subagents are on, with {now}.", where]
    lines += [f"Last failure: {sentence(PANES.failure)}"] * bool(PANES.failure)
    app.transcript.note("\n".join(lines))
