"""Deciding after each turn whether the run is over, goes on, or has gone wrong."""

import re
from collections import deque
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from dexter.agent.tool import ToolOutput
from dexter.agent.truncation import SPILL_NAME
from dexter.ai.messages import AssistantMessage, Thinking
from dexter.ai.reply import CIRCLED
from dexter.system import jsontext
from dexter.system.errors import DexterError
from dexter.system.patterns import lazy

MAX_NUDGES = 2
WARN_AT_REPEATS = 3
STOP_AT_REPEATS = 6
LONGEST_CYCLE_TURNS = 4

_CODE = lazy(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_CALL_MARKUP = lazy(
    r"<(?:\w+:)?tool_call>\s*+(?:[\[{<]|[\w.-]*+[ \t]*+(?:[\n({<]|\Z))"
    r"|<function=|<invoke name=|<arg_key>|\[TOOL_CALLS\]|<\W{1,2}tool\W?_?call"
)
_ENDS_IN_CALL = lazy(r"</(?:\w+:)?(?:tool_call|function|invoke)>\Z")
_VOLATILE = lazy(rf"{SPILL_NAME.pattern}|(?<![\d.])[\d.]++ ?(?:ms|s|seconds)\b")


class Ruling(Struct, frozen=True):
    done: bool = False
    nudge: str | None = None


class Referee:
    """One for each run."""

    def __init__(self, needs_output: bool) -> None:
        self.answer = ""
        self.output: Any = None
        self._needs_output = needs_output
        self._nudges = 0
        self._cut_text = ""
        self._turns: deque[int] = deque(maxlen=STOP_AT_REPEATS * LONGEST_CYCLE_TURNS)

    def judge(self, reply: AssistantMessage, outputs: Sequence[ToolOutput]) -> Ruling:
        """Raises `DexterError` when the model is stuck."""
        if reply.text.strip():
            self.answer = self._cut_text + reply.text
        if reply.usable:
            cut = reply.stop_reason == "length" and not reply.calls
            self._cut_text = self.answer if cut else ""
        if final := next((out for out in outputs if out._final and not out.is_error), None):
            self.output = final.details
            return Ruling(done=True)
        if reply.calls:
            verdict = self._judge_repeats(reply, outputs)
            if reply.raw_stop_reason == CIRCLED:
                return self._nudge(
                    "kept repeating calls within one reply",
                    "You repeated the same calls, so your reply was cut off. Make each call once.",
                )
            self._nudges = 0
            return verdict
        if reply.stop_reason == "length":
            return self._nudge(
                "kept reaching its output limit", "You were cut off. Go on from there."
            )
        if _has_call_markup(reply):
            return self._nudge(
                "kept writing tool calls as text",
                "You wrote a tool call as text, so nothing ran. Make it as a real tool call.",
            )
        if not reply.text.strip():
            return self._nudge("kept sending empty replies", "Your reply was empty. Go on.")
        if self._needs_output:
            return self._nudge("never called submit", "Give your result by calling `submit`.")
        return Ruling(done=True)

    def _nudge(self, failure: str, nudge: str) -> Ruling:
        self._nudges += 1
        if self._nudges > MAX_NUDGES:
            raise DexterError(f"The model {failure}; try again or choose another model")
        return Ruling(nudge=nudge)

    def _judge_repeats(self, reply: AssistantMessage, outputs: Sequence[ToolOutput]) -> Ruling:
        acts = tuple(
            (
                call.name,
                jsontext.encode(sorted(call.arguments.items())),
                _VOLATILE.sub("", out.text),
                out.images,
            )
            for call, out in zip(reply.calls, outputs, strict=True)
            if not out._waited
        )
        if not acts:
            return Ruling()
        self._turns.append(hash(acts))
        repeats = max(map(self._repeats, range(1, LONGEST_CYCLE_TURNS + 1)))
        if repeats >= STOP_AT_REPEATS:
            raise DexterError(
                f"The model repeated the same `{acts[0][0]}` call {repeats} times with the same "
                "result; give it a hint or choose another model"
            )
        if repeats >= WARN_AT_REPEATS:
            return Ruling(
                nudge=f"You have done this {repeats} times with the same result. Do something "
                "else, or answer if the work is finished."
            )
        return Ruling()

    def _repeats(self, period: int) -> int:
        """How many times in a row the last `period` turns have occurred."""
        turns = list(self._turns)[::-1]
        same = 0
        while same + period < len(turns) and turns[same] == turns[same + period]:
            same += 1
        return 1 + same // period


def _has_call_markup(reply: AssistantMessage) -> bool:
    thoughts = (block.thinking for block in reply.content if isinstance(block, Thinking))
    in_thinking = any(_ENDS_IN_CALL.search(thought.rstrip()[-40:]) for thought in thoughts)
    return in_thinking or bool(_CALL_MARKUP.search(_CODE.sub("", reply.text)))
