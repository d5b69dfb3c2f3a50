"""`/permissions` and `/trust`."""

from typing import cast

from msgspec.structs import replace

from dexter.frontends import guard_dialogs
from dexter.frontends.guard_dialogs import MODE_MEANINGS
from dexter.frontends.tui.app import App
from dexter.frontends.tui.choices import Choice
from dexter.guard.settings import Mode


async def choose_mode(app: App, rest: str) -> None:
    session = (await app.controls()).session
    choices = [Choice(mode, mode, meaning) for mode, meaning in MODE_MEANINGS.items()]
    chosen = rest.lower() or await app.dialogs.pick("Permissions", choices, session.permissions)
    if chosen:
        session.set_permissions(mode := cast(Mode, chosen))
        app.series.options = replace(app.series.options, permissions=mode)
        app.transcript.note(f"Permissions: {mode} ({MODE_MEANINGS[mode]}).")


async def review_trust(app: App, rest: str) -> None:
    if await guard_dialogs.review_trust(app.series):
        await app.series.put_away()
        await app.controls()
