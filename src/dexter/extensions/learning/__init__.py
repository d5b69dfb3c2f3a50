"""Learning from a session: heals, skills that the agent writes, `/learn` and `/journey`."""

from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from dexter.agent import hooks
from dexter.agent.result import Result
from dexter.agent.tool import Tool, ToolContext
from dexter.runtime.extension_api import ExtensionAPI
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import repository_state

if TYPE_CHECKING:
    from dexter.extensions.learning.watch import Watch

HEALS_FILE = "heals.json"
_ABOUT_GRAPH = (
    "Record the root cause and the remedy of a failure that you have fixed, for later sessions "
    "(record_heal), or show the known heals, skills and memories (show)."
)
_ABOUT_SKILLS = (
    "Create, edit, delete or list skills of your own: save a procedure that you have worked out, "
    "for later sessions in any project. An edit changes only the fields given."
)


class GraphArguments(Struct):
    action: Literal["record_heal", "show"]
    cause: str = ""
    remedy: str = ""
    heal: Annotated[
        str, Meta(description="A heal's id, or the command that failed. Default: the latest heal")
    ] = ""
    skill: Annotated[str, Meta(description="The name of a skill that helped")] = ""


class SkillArguments(Struct):
    action: Literal["create", "edit", "delete", "list"]
    name: Annotated[str, Meta(description="Lower case, with hyphens")] = ""
    description: Annotated[str, Meta(description="What it does, and when to use it")] = ""
    content: Annotated[str, Meta(description="The instructions, in Markdown")] = ""
    category: str = ""
    related_skills: list[str] | None = None


def setup(api: ExtensionAPI) -> None:
    @cache
    def watch() -> "Watch":
        from dexter.extensions.learning.watch import Watch

        return Watch(api)

    def awake() -> bool:
        return bool(watch.cache_info().currsize)

    def observe(result: hooks.ToolResult) -> hooks.ToolResult | None:
        """Nothing is loaded before a command may have failed. A pipe can hide its exit code."""
        piped = "|" in str(result.arguments.get("command"))
        suspect = result.name == "bash" and (result.is_error or piped)
        return watch().observe(result) if suspect or awake() else None

    def playbook(lean: bool) -> str:
        if not (repository_state(api.session.cwd) / HEALS_FILE).exists():
            return ""
        from dexter.extensions.learning.playbook import section

        return section(api, lean)

    async def graph(args: GraphArguments, context: ToolContext) -> str:
        return watch().explain(args) if args.action == "record_heal" else journey("")

    async def manage(args: SkillArguments, context: ToolContext) -> str:
        from dexter.extensions.learning.authoring import perform

        return perform(api.session, args)

    def journey(text: str) -> str:
        from dexter.extensions.learning.journey import answer

        return answer(api, text)

    async def learn(focus: str) -> Result | str:
        if focus.lower() == "graph":
            return journey("")
        if not api.session.messages and not focus:
            raise InputError("This session has nothing to learn from yet; do some work first.")
        prompt = Path(__file__).with_name("learn.md").read_text("utf-8").strip()
        return await api.session.prompt(prompt + f"\n\nFocus on this: {focus}" * bool(focus))

    api.register_section("playbook", playbook)
    api.register_tool(Tool("learning_graph", _ABOUT_GRAPH, GraphArguments, graph))
    api.register_renderer("learning_graph", call=partial(_words, "remedy"))
    api.on(hooks.ToolCall, lambda call: watch().prepare(call) if awake() else None)
    api.on(hooks.ToolResult, observe)
    if not api.is_child:  # a skill reaches every project, and nobody is watching a child
        api.register_tool(Tool("skill_manage", _ABOUT_SKILLS, SkillArguments, manage))
        api.register_renderer("skill_manage", call=partial(_words, "name"))
        api.register_command("learn", learn, "Keep this session's lessons; takes a focus")
        api.register_command("journey", journey, "Show skills, memories and heals as a graph")


def _words(field: str, given: JsonObject) -> str:
    return ": ".join(str(given[key]) for key in ("action", field) if given.get(key))
