"""Claude Code."""

import math

from dexter.agent.calls import call_words
from dexter.guard.spend import Spend
from dexter.swarm.lanes.follower import Follower
from dexter.swarm.lanes.lane import Lane, Launch
from dexter.system import jsontext
from dexter.system.errors import DexterError
from dexter.system.jsontext import JsonObject

_TOOLS = {
    "read": "Read",
    "grep": "Grep",
    "find": "Glob",
    "edit": "Edit",
    "write": "Write",
    "bash": "Bash",
}
# Its own `auto` leaves the judging to a model, and `bypassPermissions` is refused to root.
_MODES = {"read-only": "dontAsk", "auto": "acceptEdits", "unrestricted": "dontAsk"}
EFFORTS = {"off": "low", "minimal": "low"}
_LIMITS = ("error_max_turns", "error_max_budget_usd")
_REFUSED_KEY_RETRIES = 2
"""Enough for it to renew a token. By itself it goes on for minutes."""


def _arguments(launch: Launch) -> list[str]:
    access = launch.access
    tools = [_TOOLS[name] for name in access.tools if name in _TOOLS]
    allowed = {
        "read-only": [],
        "auto": [f"Bash({pattern})" for pattern in access.commands],
        "unrestricted": tools,
    }[access.mode]
    valued = {
        "output-format": "stream-json",
        "permission-mode": _MODES[access.mode],
        "permission-prompts": "none",
        "tools": ",".join(tools),
        "settings": jsontext.dumps({"permissions": {"allow": allowed}}),
        "setting-sources": "user",  # with -p it would run a project's hooks without asking
        "model": launch.model,
        "effort": launch.thinking and EFFORTS.get(launch.thinking, launch.thinking),
        "system-prompt-file": launch.file(launch.system_prompt) if launch.system_prompt else None,
        "append-system-prompt-file": launch.file(launch.appended) if launch.appended else None,
        "json-schema": None if launch.schema is None else jsontext.dumps(launch.schema),
        "max-turns": launch.max_turns,
        "max-budget-usd": launch.dollars if launch.dollars < math.inf else None,
    }
    return [
        *("-p", "--verbose", "--include-partial-messages"),
        *("--strict-mcp-config", "--disable-slash-commands"),
        *["--no-session-persistence"] * (not launch.save),
        *(f"--{name}={value}" for name, value in valued.items() if value is not None),
    ]


class _Reader:
    def __init__(self, follower: Follower) -> None:
        self._follower, self._meter = follower, follower.meter
        self._usage: JsonObject = {}

    def __call__(self, event: JsonObject) -> None:
        match event:
            case {"type": "system", "subtype": "init", "model": str(model)}:
                self._meter.uses(model)
            case {"type": "system", "status": "requesting"}:
                self._follower.asks()
            case {"type": "system", "subtype": "api_retry", "attempt": int(attempt)}:
                self._retries(attempt, event.get("error_status"), str(event.get("error")))
            case {"type": "stream_event", "event": dict(inner)}:
                self._streamed(inner)
            case {"type": "assistant", "message": {"content": [{"type": "tool_use"} as call]}}:
                given = {"path": call["input"].get("file_path"), **call["input"]}
                self._follower.reporter.does(" ".join(call_words(call["name"], given)))
            case {"type": "user", "message": {"content": content}}:
                self._meter.read(jsontext.dumps(content))
            case {"type": "result"}:
                self._ended(event)
            case _:
                pass

    def _retries(self, attempt: int, status: object, error: str) -> None:
        self._follower.reporter.does(f"retry {attempt}: {error}")
        if status:
            self._meter.release()
        if status == 401 and attempt > _REFUSED_KEY_RETRIES:
            raise DexterError("claude's key was refused (401); run `claude auth login`")

    def _streamed(self, event: JsonObject) -> None:
        match event:
            case {"type": "message_start", "message": {"usage": dict(usage)}}:
                self._usage = usage
                self._follower.asks()
            case {"delta": {"type": "text_delta", "text": str(text)}}:
                self._follower.says(text)
            case {"delta": {"type": "thinking_delta"}}:
                self._follower.reporter.doing("thinking")
            case {"type": "message_delta", "usage": dict(usage)}:
                kinds = "input", "output", "cache_read_input", "cache_creation_input"
                names = (f"{kind}_tokens" for kind in kinds)
                counts = (int(usage.get(name) or self._usage.get(name) or 0) for name in names)
                self._meter.replied(Spend(0, *counts), None)  # it names a cost only at the end
            case _:
                pass

    def _ended(self, result: JsonObject) -> None:
        models = result.get("modelUsage", {}).values()
        kinds = "input", "output", "cacheReadInput", "cacheCreationInput"
        counts = (sum(int(model[f"{kind}Tokens"]) for model in models) for kind in kinds)
        guessed = any(model.get("costBasis") == "unknown" for model in models)
        self._meter.total(Spend(0, *counts), None if guessed else float(result["total_cost_usd"]))
        words, kind = result.get("result") or "", result["subtype"]
        if kind == "success" and not result.get("is_error"):
            if words != self._follower.words:
                self._follower.says(words, anew=True)
            self._follower.output = result.get("structured_output")
            self._follower.ends("done")
        else:
            error = "; ".join(result.get("errors") or ()) or words or kind
            self._follower.ends("limit" if kind in _LIMITS else "failed", error)


LANE = Lane(
    package="@anthropic-ai/claude-code",
    arguments=_arguments,
    reader=_Reader,
    provider="anthropic",
    variables=("ANTHROPIC_", "CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    environment={"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"},
    prompt_prefix=" ",  # or a prompt that starts with a path would be taken for a command
    own_tokens=5000,
    reads_instructions=False,
)
