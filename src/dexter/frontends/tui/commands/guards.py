"""`/permissions` and `/trust`."""

from typing import cast

from msgspec.structs import replace

from dexter.extensions.mcp import opening
from dexter.extensions.skills import shared
from dexter.frontends.guard_dialogs import MEANINGS, decide_trust
from dexter.frontends.tui.app import App
from dexter.frontends.tui.choices import Choice
from dexter.guard.settings import Mode
from dexter.runtime.loading import find_project
from dexter.runtime.mcp_servers import projects_servers
from dexter.system.errors import InputError


async def choose_mode(app: App, rest: str) -> None:
    session = (await app.controls()).session
    choices = [Choice(mode, mode, meaning) for mode, meaning in MEANINGS.items()]
    chosen = rest.lower() or await app.dialogs.pick("Permissions", choices, session.permissions)
    if chosen:
        session.set_permissions(mode := cast(Mode, chosen))
        app.desk.options = replace(app.desk.options, permissions=mode)
        app.transcript.note(f"Permissions: {mode} ({MEANINGS[mode]}).")


async def review_trust(app: App, rest: str) -> None:
    project = find_project(app.desk.footing.cwd, None)
    skills = shared.projects_folders(app.desk.footing.cwd, None)
    servers, _ = projects_servers(app.desk.footing.cwd)
    if not (project.trust or servers.untrusted or any(folder.trust for folder in skills)):
        raise InputError(project.notice or "This project has no settings or extensions to trust.")
    answered = project.trust and await decide_trust(app.desk, project.trust) is not None
    if servers.untrusted and await opening.ask_trust(servers, app.desk.extensions.ui) is not None:
        answered = True
    if await shared.ask(app.desk.extensions.ui, skills) or answered:
        app.desk.options = replace(app.desk.options, approve=None)
        await app.desk.put_away()
        await app.controls()
