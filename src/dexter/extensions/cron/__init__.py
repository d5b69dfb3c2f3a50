"""`/cron`: jobs that run on a schedule while an interactive session is open."""

from functools import cache
from typing import TYPE_CHECKING

from dexter.agent import hooks
from dexter.runtime.extension_api import ExtensionAPI
from dexter.system.paths import Place

if TYPE_CHECKING:
    from dexter.extensions.cron.runner import Runner


def setup(api: ExtensionAPI) -> None:
    if api.is_child:  # a model may have written its prompt
        return

    @cache
    def runner() -> "Runner":
        from dexter.extensions.cron.runner import Runner

        return Runner(api)

    async def cron(text: str) -> str:
        from dexter.extensions.cron.command import answer

        return await answer(runner(), text)

    def start(hook: hooks.SessionStart) -> None:
        if api.ui.interactive and Place.CRON.path.exists():
            runner().wake()

    api.register_command("cron", cron, "List scheduled jobs; takes add, run, pause, resume, remove")
    api.on(hooks.SessionStart, start)
