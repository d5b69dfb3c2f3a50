"""`trove_query`: the code that bears on a question in plain words, or a map of the repository."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext
from dexter.extensions.kit import extra
from dexter.extensions.kit.readiness import Readiness
from dexter.guard.effects import Reads
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.settings import Settings
from dexter.system.extras import GRAMMARS
from dexter.system.paths import project_root

MIN_BUDGET_TOKENS = 250
MAX_QUESTION_CHARS = 2000
_NAME = "trove_query"
_DESCRIPTION = (
    "Search the repository's code with a question in plain words, such as where a feature is "
    "implemented or how it works. Gives the most relevant functions and classes, with paths and "
    "lines. Without a question, gives a map of the codebase: an overview of its structure and main "
    "symbols."
)
_QUESTION = "Add words or names that the code may use. Leave it out for the map"


class Query(Struct):
    question: Annotated[str, Meta(description=_QUESTION, max_length=MAX_QUESTION_CHARS)] = ""
    budget: Annotated[int, Meta(description="Most tokens to return", ge=MIN_BUDGET_TOKENS)] = 6000


def tools(api: ExtensionAPI) -> list[Tool]:
    async def run(args: Query, context: ToolContext) -> str:
        extra.require(*GRAMMARS)
        from dexter.extensions.kit.trove.answering import answer

        return await answer(args, context, api.session)

    return [Tool(_NAME, _DESCRIPTION, Query, run, read_only=True, effects=_effects)]


def readiness(settings: Settings) -> list[Readiness]:
    how = extra.missing(*GRAMMARS)
    return [Readiness(_NAME, not how, how)]


def _effects(args: Query, cwd: Path) -> list[Reads]:
    return [Reads(project_root(cwd), below=True)]
