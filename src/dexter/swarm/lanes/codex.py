"""Codex."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from dexter.guard.spend import Spend
from dexter.swarm.lanes.follower import Follower
from dexter.swarm.lanes.lane import Lane, Launch
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject

_SANDBOXES = {
    "read-only": "read-only",
    "auto": "workspace-write",
    "unrestricted": "danger-full-access",
}
EFFORTS = {"off": "low", "minimal": "low", "max": "xhigh"}
_CALLS = ("command_execution", "file_change", "mcp_tool_call")


def _arguments(launch: Launch) -> list[str]:
    mode, system, schema = launch.access.mode, launch.system_prompt, launch.schema
    config = {
        "approval_policy": "never",
        "agents.enabled": False,  # the `multi_agent` feature does not reach every model
        "web_search": "disabled",
        "model_reasoning_effort": launch.thinking and EFFORTS.get(launch.thinking, launch.thinking),
        "model_instructions_file": launch.file(system) if system else None,
        "developer_instructions": launch.appended or None,
        "project_doc_max_bytes": None if launch.context_files else 0,
    }
    return [
        *("exec", "--json", "--skip-git-repo-check", f"--sandbox={_SANDBOXES[mode]}"),
        *["--ignore-rules"] * (mode == "read-only"),  # what they allow runs outside its sandbox
        *["--ephemeral"] * (not launch.save),
        *([f"--model={launch.model}"] if launch.model else []),
        *([] if schema is None else [f"--output-schema={launch.file(jsontext.dumps(schema))}"]),
        *(f"--config={key}={_toml(value)}" for key, value in config.items() if value is not None),
        "-",
    ]


def _toml(value: object) -> str:
    return jsontext.dumps(value).replace("\x7f", "\\u007f")


def _reader(follower: Follower) -> Callable[[JsonObject], None]:
    return partial(_read, follower)


def _read(follower: Follower, event: JsonObject) -> None:
    """Its "turn" is the whole task, and it has no event for a request. A call's end implies one."""
    meter = follower.meter
    match event:
        case {"type": "turn.started"}:
            follower.asks()
        case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
            follower.says(text, anew=True)
        case {"type": "item.completed", "item": {"type": "reasoning"}}:
            follower.reporter.doing("thinking")
        case {"type": "item.started", "item": {"type": kind} as item} if kind in _CALLS:
            follower.reporter.does(_call_words(item))
            meter.estimate()
        case {"type": "item.completed", "item": {"type": kind} as item} if kind in _CALLS:
            meter.estimate()
            meter.read(jsontext.dumps(item))
            follower.asks()
        case {"type": "error", "message": str(message)}:
            follower.reporter.does(_cause(message))
        case {"type": "turn.completed", "usage": dict(usage)}:
            kinds = "input", "output", "cached_input", "cache_write_input"
            prompt, output, read, written = (int(usage.get(f"{k}_tokens", 0)) for k in kinds)
            meter.total(Spend(0, prompt - read - written, output, read, written), None)
            follower.ends("done")
        case {"type": "turn.failed", "error": {"message": str(message)}}:
            meter.release()
            follower.ends("failed", _cause(message))
        case _:
            pass


def _call_words(item: JsonObject) -> str:
    paths = ", ".join(change["path"] for change in item.get("changes", ()))
    return str(item.get("command") or item.get("tool") or f"edit {paths}")


def _cause(message: str) -> str:
    """It passes on a server's whole body."""
    with suppress(ValueError, LookupError, TypeError):
        return str(jsontext.loads(message)["error"]["message"])
    return message


LANE = Lane(
    package="@openai/codex",
    arguments=_arguments,
    reader=_reader,
    provider="openai",
    variables=("OPENAI_", "AZURE_OPENAI_", "CODEX_API_KEY"),
    own_tokens=9000,
    only_shell=True,
)
