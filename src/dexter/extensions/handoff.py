"""Keeps a `dexter` that a command starts under this agent's caps and rights."""

from functools import cache

from dexter.agent import hooks
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.nesting import VARIABLE
from dexter.runtime.parent import Parent
from dexter.swarm.handoff.listener import Listener


def setup(api: ExtensionAPI) -> None:
    def start(hook: hooks.SessionStart) -> None:
        session = api.session

        @cache
        def address() -> str:
            listener = Listener(session)
            parent.before_close(listener.close)
            return str(listener.address)

        parent = Parent(session)
        parent.export(VARIABLE, address)

    api.on(hooks.SessionStart, start)
