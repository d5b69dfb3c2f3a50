"""OpenAI's chat completions, and the many servers that imitate it: the reply side."""

import json
import math
from typing import Any

from dexter.ai import failures
from dexter.ai.failures import Fault
from dexter.ai.messages import Usage
from dexter.ai.reply import REASONING_FIELDS, Part, Reply, parse_arguments, token_count
from dexter.ai.think_tags import ThinkTags
from dexter.system.jsontext import JsonObject
from dexter.system.text import well_formed

_FAILED_FINISH = {
    "error": Fault.TRANSIENT,
    "network_error": Fault.TRANSIENT,
    "insufficient_system_resource": Fault.TRANSIENT,
    "model_context_window_exceeded": Fault.OVERFLOW,
    "content_filter": Fault.FATAL,
    "sensitive": Fault.FATAL,
}
_CUT_FINISH = ("length", "model_length", "max_tokens")
_DETAIL_TEXT = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ChunkDecoder:
    over = False  # only `[DONE]` ends this protocol, since usage follows the finish reason

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._tags = ThinkTags()
        self._details: list[tuple[JsonObject, list[str]]] = []
        """Each item of `reasoning_details`, and the pieces of its text."""
        self._by_index: dict[int, Part] = {}
        self._sent_ids: dict[Part, str] = {}
        self._last_call: Part | None = None

    def feed(self, event: JsonObject) -> bool:
        choice = (event.get("choices") or [{}])[0]
        if usage := event.get("usage") or choice.get("usage") or _groq_usage(event):
            self._take_usage(usage)
        if error := event.get("error") or choice.get("error"):
            raise failures.from_payload({"error": error})
        if event.get("object") == "error":
            raise failures.from_payload(event)
        delta = choice.get("delta") or {}
        field = next((name for name in REASONING_FIELDS if delta.get(name)), None)
        if field:
            self._reply.say("thinking", delta[field]).signature = field
        for detail in delta.get("reasoning_details") or ():
            self._take_detail(detail)
        self._take_content(delta.get("content") or delta.get("refusal") or "")
        for call in delta.get("tool_calls") or ():
            self._take_call(call)
        if finish := choice.get("finish_reason"):
            self._reply.stop(finish, _CUT_FINISH)
        # Before the finish, a count is a running one, which a cut reply may have outgrown.
        self._reply.usage_final = bool(self._reply.usage.prompt and self._reply.raw_stop_reason)
        return bool(finish or any(value for key, value in delta.items() if key != "role"))

    def end(self, said_done: bool) -> bool:
        reply = self._reply
        reply.check_stop(_FAILED_FINISH)
        excused = not reply.model.compat.supports_finish_reason or (said_done and self._last_call)
        if not reply.raw_stop_reason and not excused:
            return False
        reply.usage_final = reply.usage.prompt > 0
        for kind, piece in self._tags.flush():
            self._reply.say(kind, piece)
        if self._details:
            thought = next(part for part in reply.parts if part.kind == "thinking")
            reply.sign(thought, json.dumps([_whole(*detail) for detail in self._details]))
        return True

    def _take_content(self, content: Any) -> None:
        """Mistral sends a list of parts where the others send a string."""
        for part in content if isinstance(content, list) else [{"text": content}]:
            thought = "".join(piece.get("text") or "" for piece in part.get("thinking") or ())
            if thought or part.get("signature"):
                said = self._reply.say("thinking", thought)
                self._reply.sign(said, part.get("signature") or said.signature)
            for kind, piece in self._tags.split(part.get("text") or ""):
                self._reply.say(kind, piece)

    def _take_detail(self, detail: JsonObject) -> None:
        """OpenRouter streams each item of `reasoning_details` in pieces and wants it back whole."""
        if not any(part.kind == "thinking" for part in self._reply.parts):
            self._reply.say("thinking", "")
        last = self._details[-1][0] if self._details else {}
        key = _DETAIL_TEXT.get(detail.get("type", ""))
        if key and (last.get("type"), last.get("index")) == (detail["type"], detail.get("index")):
            last.update((name, value) for name, value in detail.items() if value)
        else:
            self._details.append((detail, []))
        if key and detail.get(key):
            self._details[-1][1].append(str(detail[key]))

    def _take_call(self, call: JsonObject) -> None:
        function = call.get("function") or {}
        sent_id, index = str(call.get("id") or ""), call.get("index")
        sent_id = "" if sent_id == "null" else sent_id  # Mistral's word for none
        name = well_formed(function.get("name") or "")
        arguments = function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        part = self._last_call if index is None else self._by_index.get(index)
        if part and sent_id and self._sent_ids[part] not in ("", sent_id):
            part = next((p for p, known in self._sent_ids.items() if known == sent_id), None)
        if part and name and _is_another_call(part, name, arguments):
            part = None  # the server numbers no call, or every call alike
        if part is None:
            self._reply.end_prose()
            part = self._reply.open("toolcall", sent_id, name)
        self._sent_ids[part] = self._sent_ids.get(part) or sent_id
        part.name = part.name or name
        self._reply.add(part, arguments)
        if google := (call.get("extra_content") or {}).get("google"):
            self._reply.sign(part, google.get("thought_signature") or "")
        self._last_call = part
        if index is not None:
            self._by_index[index] = part

    def _take_usage(self, usage: JsonObject) -> None:
        prompt = token_count(usage, "prompt_tokens")
        if not prompt:
            return
        details = usage.get("prompt_tokens_details")
        read = (
            token_count(details, "cached_tokens")
            or token_count(usage, "prompt_cache_hit_tokens")
            or token_count(usage, "cached_tokens")
            or token_count(usage, "num_cached_tokens")
        )
        written = token_count(details, "cache_write_tokens")
        # xAI counts reasoning in the total only.
        beyond_prompt = token_count(usage, "total_tokens") - prompt
        output = max(token_count(usage, "completion_tokens"), beyond_prompt)
        reasoning = token_count(usage.get("completion_tokens_details"), "reasoning_tokens")
        fresh = max(0, prompt - read - written)
        self._reply.usage = Usage(fresh, output, read, written, reasoning=reasoning)
        # With the user's own upstream key, OpenRouter's `cost` is only its fee.
        cost = None if usage.get("is_byok") else usage.get("cost")
        if isinstance(cost, int | float) and 0 <= cost < math.inf:
            self._reply.reported_cost = float(cost)


def _whole(detail: JsonObject, pieces: list[str]) -> JsonObject:
    return {**detail, _DETAIL_TEXT[detail["type"]]: "".join(pieces)} if pieces else detail


def _groq_usage(event: JsonObject) -> JsonObject | None:
    usage: JsonObject | None = (event.get("x_groq") or {}).get("usage")
    return usage


def _is_another_call(part: Part, name: str, arguments: str) -> bool:
    if part.name not in ("", name):
        return True
    ended = bool(part.pieces) and part.pieces[-1].rstrip().endswith("}")
    begins = arguments.lstrip().startswith("{")
    return ended and begins and parse_arguments("".join(part.pieces)) is not None
