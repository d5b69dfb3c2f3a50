"""pi."""

from dexter.agent.calls import call_words
from dexter.guard.spend import Spend
from dexter.swarm.lanes.follower import Follower
from dexter.swarm.lanes.lane import Lane, Launch
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject

_FAULTS = {"length": "The reply was cut at the model's output limit", "aborted": "pi was aborted"}


def _arguments(launch: Launch) -> list[str]:
    tools = ",".join(launch.access.tools)
    valued = {
        "--mode": "json",
        "--tools": tools,
        "--model": launch.model,
        "--thinking": launch.thinking,
        "--system-prompt": launch.system_prompt and launch.file(launch.system_prompt),
        "--append-system-prompt": launch.appended and launch.file(launch.appended),
    }
    return [
        *("--print", "--no-approve", "--no-mcp", "--no-prompt-templates"),
        *["--no-tools"] * (not tools),
        *["--no-session"] * (not launch.save),
        *["--no-context-files"] * (not launch.context_files),
        *(word for flag, value in valued.items() if value for word in (flag, value)),
    ]


class _Reader:
    def __init__(self, follower: Follower) -> None:
        self._follower, self._meter = follower, follower.meter
        self._fault: str | None = "pi did not ask its model"
        """That of the latest reply. It may still retry."""

    def __call__(self, event: JsonObject) -> None:
        follower = self._follower
        match event:
            case {"type": "turn_start"} | {"type": "compaction_start"}:
                follower.asks()
            case {"type": "message_start", "message": {"provider": provider, "model": model}}:
                self._meter.uses(f"{provider}/{model}")
            case {"assistantMessageEvent": {"type": "text_delta", "delta": str(text)}}:
                follower.says(text)
            case {"assistantMessageEvent": {"type": "thinking_delta"}}:
                follower.reporter.doing("thinking")
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                self._used(message["usage"])
                self._fault = message.get("errorMessage") or _FAULTS.get(message["stopReason"])
            case {"type": "compaction_end", "result": {"usage": dict(usage)}}:
                self._used(usage)
            case {"type": "tool_execution_start", "toolName": str(name), "args": dict(given)}:
                follower.reporter.does(" ".join(call_words(name, given)))
            case {"type": "tool_execution_end", "result": {"content": content}}:
                self._meter.read(jsontext.dumps(content))
            case {"type": "auto_retry_start", "attempt": attempt, "errorMessage": error}:
                follower.reporter.does(f"retry {attempt}: {error}")
            case {"type": "agent_settled"}:
                follower.ends("failed" if self._fault else "done", self._fault)
            case _:
                pass

    def _used(self, usage: JsonObject) -> None:
        counts = (int(usage[kind]) for kind in ("input", "output", "cacheRead", "cacheWrite"))
        # It writes 0 for a model whose price it does not know.
        self._meter.replied(Spend(0, *counts), float(usage["cost"]["total"]) or None)


LANE = Lane(
    package="@earendil-works/pi-coding-agent",
    arguments=_arguments,
    reader=_Reader,
    provider=None,
    own_tokens=1500,
    takes_schema=False,
    guards_writes=False,
)
