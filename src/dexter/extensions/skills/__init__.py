"""Skills: instructions for a kind of task, which cost context only once they are loaded."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from dexter.agent import hooks
from dexter.agent.skill_text import SKILL_FILE
from dexter.agent.tool import Tool, ToolContext
from dexter.guard.effects import Effect
from dexter.runtime.commands import Prompts
from dexter.runtime.extension_api import ExtensionAPI

if TYPE_CHECKING:
    from dexter.extensions.skills.library import Library

_PREFIX = "skill:"


class Arguments(Struct):
    name: str


def setup(api: ExtensionAPI) -> None:
    def library() -> "Library":
        from dexter.extensions.skills.library import library_of

        return library_of(api.session)

    async def start(hook: hooks.SessionStart) -> None:
        if await library().settle_trust():
            api.session._parts.system_prompt.provide_anew()

    async def load(args: Arguments, context: ToolContext) -> str:
        from dexter.extensions.skills.loading import for_model

        return for_model(library(), args.name)

    def effects(args: Arguments, cwd: Path) -> Iterable[Effect]:
        from dexter.extensions.skills import loading

        return loading.effects(library(), args.name)

    def offers() -> dict[str, str]:
        return {_PREFIX + name: skill.description for name, skill in library().skills().items()}

    def files() -> dict[str, str]:
        return {_PREFIX + name: skill.file for name, skill in library().skills().items()}

    def expand(name: str, rest: str) -> str | None:
        from dexter.extensions.skills.loading import for_user

        ours = name.startswith(_PREFIX)
        return for_user(library(), name.removeprefix(_PREFIX), rest) if ours else None

    def count_read(result: hooks.ToolResult) -> None:
        path = str(result.arguments.get("path")) if result.name == "read" else ""
        if path.endswith(SKILL_FILE) and not (result.is_error or result.arguments.get("offset")):
            from dexter.extensions.skills import loading

            loading.count_read(library(), api.session.cwd / os.path.expanduser(path))

    def carry_over(hook: hooks.BeforeCompact) -> hooks.BeforeCompact | None:
        from dexter.extensions.skills import compaction

        return compaction.carry_over(api.session, hook)

    about = "Load a skill's instructions by its name."
    api.register_tool(Tool("skill", about, Arguments, load, read_only=True, effects=effects))
    api.register_renderer("skill", call=lambda given: str(given.get("name", "")))
    api.register_section("skills", lambda lean: library().section(lean))
    api._register_prompts("skills", Prompts(offers, expand, files=files))
    api.on(hooks.SessionStart, start)
    api.on(hooks.ToolResult, count_read)
    api.on(hooks.BeforeCompact, carry_over)
