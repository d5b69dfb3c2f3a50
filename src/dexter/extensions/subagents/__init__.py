"""The `subagent` tool."""

from pathlib import Path

from dexter.agent.tool import Tool, ToolContext, ToolOutput
from dexter.extensions.subagents.request import Request, call_line
from dexter.guard.effects import Delegates
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.toolbox import SUBAGENT
from dexter.system.paths import role_files

_SHIPPED = ("worker (default)", "scout (read-only search)", "planner", "reviewer")
_MAX_NAME_CHARS = 400


def setup(api: ExtensionAPI) -> None:
    async def run(request: Request, context: ToolContext) -> ToolOutput:
        from dexter.extensions.subagents.delegation import delegate

        return await delegate(api, request, context)

    tool = Tool(
        SUBAGENT, _description(api), Request, run, listed=True, effects=lambda *_: [Delegates()]
    )
    api.register_tool(tool)
    api.register_renderer(SUBAGENT, call=call_line)


def _description(api: ExtensionAPI) -> str:
    shipped = [name.split()[0] for name in _SHIPPED]
    own = dict.fromkeys(p.stem for p in role_files(api.project_folder) if p.stem not in shipped)
    more = "".join(f", {name}" for name in own)
    more = more if len(more) <= _MAX_NAME_CHARS else more[:_MAX_NAME_CHARS].rpartition(",")[0]
    guidance = "" if api.is_child else Path(__file__).with_name("guidance.md").read_text()
    return (
        "Hand work to agents that see only their task, so put all they need in it. Give one `task`;"
        " or `tasks`, run at once; or a `chain`, where {previous} is the last answer. "
        f"Agents: {', '.join(_SHIPPED)}{more}. With `isolation`, one works on a git branch of its "
        f"own. {guidance}"
    ).strip()
