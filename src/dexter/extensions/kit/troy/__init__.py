"""`troy`: a client for the agent bridge of Troy, the user's own browser."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext, ToolOutput, no_effects
from dexter.extensions.kit.readiness import Readiness
from dexter.extensions.kit.troy import endpoint
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.settings import Settings

MAX_OPS = 20
_DESCRIPTION = (
    "Use Troy, the user's own browser, which is signed in to their accounts. Actions: status; "
    "tabs; open(url); close; navigate(url, or back or forward); read, which gives new refs; "
    "find(query); text([ref]); click(ref); fill(ref, text); select(ref, text); press(key, [ref]); "
    "act(ops); screenshot; recall(query, [url]) from its memory of pages; forget(url) to erase "
    "that for one site. Only tabs that you opened can be used. The user is asked before changes, "
    "and each time that one may pay, delete or send."
)


class Op(Struct):
    op: Literal["click", "fill", "select", "press", "hover", "scroll", "wait"]
    ref: str = ""
    text: Annotated[
        str, Meta(description="To fill in, select or wait for; or up, down, top or bottom")
    ] = ""
    key: str = ""


class Request(Struct):
    action: Literal[
        "status", "tabs", "open", "close", "navigate", "read", "find", "text",
        "click", "fill", "select", "press", "act", "screenshot", "recall", "forget",
    ]  # fmt: skip
    tab: Annotated[str | int, Meta(description="By default the last one used")] = ""
    url: str = ""
    ref: str = ""
    text: str = ""
    key: Annotated[str, Meta(description="Such as Enter or Control+A")] = ""
    query: str = ""
    ops: Annotated[list[Op], Meta(max_length=MAX_OPS)] = []
    offset: Annotated[int, Meta(ge=0, description="Continues the last result")] = 0


def tools(api: ExtensionAPI) -> list[Tool]:
    async def run(args: Request, context: ToolContext) -> ToolOutput:
        from dexter.extensions.kit.troy.actions import Troy

        return await api.session._one(Troy).run(args, context)

    return [Tool("troy", _DESCRIPTION, Request, run, effects=no_effects)]


def readiness(settings: Settings) -> list[Readiness]:
    if any(found.has_bridge for found in endpoint.running()):
        return [Readiness("troy", True, "Troy is running with its bridge.")]
    return [Readiness("troy", False, f"It needs the Troy browser. {endpoint.HOW_TO_START}")]
