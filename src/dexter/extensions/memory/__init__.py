"""What the agent remembers from one session to the next, and a search of past sessions."""

import os
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext
from dexter.guard.effects import Reads
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.parent import Parent
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place, memory_file

_REMEMBER = (
    "Remember a lasting fact for later sessions, or correct or forget one. Keep an entry short, "
    "and save no secret, no progress of a task and nothing that a file already says."
)
_SEARCH = (
    "Search this project's past sessions, to recall what was said, decided or tried in an earlier "
    "conversation."
)
_TARGET = "memory is about this repository; user is about the user, in every project"


class Change(Struct):
    action: Literal["add", "replace", "remove"]
    target: Annotated[Literal["memory", "user"], Meta(description=_TARGET)] = "memory"
    content: Annotated[str, Meta(description="The whole entry, to add or replace")] = ""
    match: Annotated[str, Meta(description="Text in just one entry, to replace or remove")] = ""


class Search(Struct):
    query: Annotated[str, Meta(description="A few distinctive words")]


def setup(api: ExtensionAPI) -> None:
    def section(lean: bool) -> str:
        session, block = api.session, ""
        if any(os.path.lexists(memory_file(target, session.cwd)) for target in ("memory", "user")):
            from dexter.extensions.memory.block import remembered

            block = remembered(api)
        able = "memory" in Parent(session).tools and session.permissions != "read-only"
        if not able or api.is_child or (lean and not block):
            return block
        return f"{Path(__file__).with_name('when.md').read_text('utf-8')}\n{block}"

    async def change(args: Change, context: ToolContext) -> str:
        from dexter.extensions.memory.tool import run

        return run(args, api)

    async def search(args: Search, context: ToolContext) -> str:
        from dexter.extensions.memory.session_search import search

        return await search(args.query, api.session)

    async def command(text: str) -> str:
        from dexter.extensions.memory.command import run

        return await run(text, api)

    def reads(args: Search, cwd: Path) -> list[Reads]:
        return [Reads(Place.SESSIONS.path)]

    api.register_section("memory", section)
    # It declares no effects, so it counts as a change: to write our own file is not the model's
    # writing there, which permissions and the sandbox forbid.
    api.register_tool(Tool("memory", _REMEMBER, Change, change))
    api.register_tool(
        Tool("session_search", _SEARCH, Search, search, read_only=True, effects=reads)
    )
    api.register_renderer("memory", call=_words)
    if not api.is_child:  # a model may have written its task, and must not accept for the user
        api.register_command("memory", command, "Show or edit what is remembered")


def _words(given: JsonObject) -> str:
    where = "USER.md" if given.get("target") == "user" else "MEMORY.md"
    return f"{given.get('action', '')} in {where}: {given.get('content') or given.get('match', '')}"
