"""`dexter/auto`: one model reads and plans, and another carries on once a file has changed."""

import os

from dexter.agent.calls import unwrapped
from dexter.ai.choice import Purpose
from dexter.ai.messages import AssistantMessage, Message, ToolResultMessage
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.settings import load_settings

SUPERVISOR, EXECUTER = "supervisor", "executer"
_CHANGING_TOOLS = ("edit", "write")


def setup(api: ExtensionAPI) -> None:
    def lanes() -> dict[str, str | None]:
        chosen = load_settings(api.project_folder).model_routing
        supervisor = _first(os.environ.get("DEXTER_SUPERVISOR_MODEL"), chosen.supervisor)
        executer = _first(os.environ.get("DEXTER_EXECUTER_MODEL"), chosen.executer, supervisor)
        return {SUPERVISOR: supervisor, EXECUTER: executer}

    api.register_router("dexter/auto", lanes, _choose, "a supervisor and an executer")


def _first(*names: str | None) -> str | None:
    return next((name.strip() for name in names if name and name.strip()), None)


def _choose(purpose: Purpose, messages: list[Message]) -> str:
    return EXECUTER if purpose == "summary" or _changed_a_file(messages) else SUPERVISOR


def _changed_a_file(messages: list[Message]) -> bool:
    changing: set[str] = set()
    for message in messages:
        if isinstance(message, AssistantMessage):
            changing = {
                call.id
                for call in message.calls
                if unwrapped(call.name, call.arguments)[0] in _CHANGING_TOOLS
            }
        elif (
            isinstance(message, ToolResultMessage)
            and message.tool_call_id in changing
            and not message.is_error
        ):
            return True
    return False
