"""pi's own messages, for gateways that translate them for each model."""

import math
import re

import msgspec

from dexter.ai import failures
from dexter.ai.messages import Usage
from dexter.ai.model import Model
from dexter.ai.prompt import Exchange, Prompt
from dexter.ai.reply import Kind, Part, Reply, token_count
from dexter.ai.wire import Tuning, Wire, base
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject

_KINDS: dict[str, Kind] = {"text": "text", "thinking": "thinking", "toolcall": "toolcall"}
_COUNTS = ("input", "output", "cacheRead", "cacheWrite")
_NO_USAGE = dict.fromkeys((*_COUNTS, "totalTokens"), 0)
_NO_COST = dict.fromkeys((*_COUNTS, "total"), 0)
_LEADING_STATUS = re.compile(r"[45]\d\d\b")


def _fields(model: Model, prompt: Prompt, tuning: Tuning) -> JsonObject:
    options: JsonObject = {"cacheRetention": tuning.cache}
    if tuning.cache != "none" and tuning.session_id:
        options["sessionId"] = tuning.session_id
    if tuning.thinking != "off":
        options["reasoning"] = tuning.thinking
    body: JsonObject = {"model": model.id, "options": options | tuning.sampling(model)}
    if prompt.system or prompt.tools:
        tools = {"toolsAdded": prompt.tools} if prompt.tools else {}
        body["messages"] = [_message("system", prompt.system, **tools)]
    return body


def _limit_output(model: Model, fields: JsonObject, tokens: int) -> None:
    fields["options"] = fields.get("options", {}) | {"maxTokens": tokens}


def _messages(model: Model, exchange: Exchange, mark: JsonObject | None) -> list[JsonObject]:
    sent = []
    if exchange.reply:
        origin = {"api": model.api, "provider": model.provider, "model": model.id}
        stop, usage = "toolUse" if exchange.calls else "stop", {**_NO_USAGE, "cost": _NO_COST}
        sent.append(_message("assistant", exchange.reply, **origin, usage=usage, stopReason=stop))
    for result in exchange.results:
        call = {"toolCallId": result.tool_call_id, "toolName": result.tool_name}
        sent.append(_message("toolResult", result.content, **call, isError=result.is_error))
    return [*sent, _message("user", exchange.said)] if exchange.said else sent


def _message(role: str, content: object, **fields: object) -> JsonObject:
    """Our blocks have pi's shape. A real time would make the same history differ."""
    return {"role": role, "content": content, **fields, "timestamp": 0}


class _EventDecoder:
    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._parts: dict[int, Part] = {}
        self.over = False

    def feed(self, event: JsonObject) -> bool:
        reply = self._reply
        kind, _, step = str(event.get("type")).partition("_")
        if kind in _KINDS and step == "start":
            named = event.get("id") or "", event.get("toolName") or ""
            self._parts[event["contentIndex"]] = reply.open(_KINDS[kind], *named)
        elif kind in _KINDS and step == "delta":
            reply.add(self._parts[event["contentIndex"]], event["delta"])
        elif kind in _KINDS and step == "end":
            self._complete(self._parts[event["contentIndex"]], event)
        elif kind == "done":
            self._take_usage(event.get("usage") or {})
            reply.stop(event.get("reason"), ("length",))
            self.over = True
        elif kind == "error":
            self._take_usage(event.get("usage") or {})
            reply.usage_final = False  # the gateway's model may have gone on without it
            said = event.get("errorMessage") or f"The gateway ended with {event.get('reason')}"
            status = _LEADING_STATUS.match(said)
            raise failures.from_payload({"message": said, "code": status and status[0]})
        else:
            return kind == "start"
        return True

    def end(self, said_done: bool) -> bool:
        return self.over

    def _complete(self, part: Part, event: JsonObject) -> None:
        reply = self._reply
        if call := event.get("toolCall"):
            # A gateway closes up arguments that were cut, so those that streamed come first.
            if not part.pieces and (call.get("arguments") or call.get("argumentsError")):
                reply.add(part, call.get("argumentsError") or jsontext.dumps(call["arguments"]))
            reply.sign(part, call.get("thoughtSignature") or "")
        else:
            reply.correct(part, event.get("content") or "")
            reply.sign(part, event.get("contentSignature") or "")
            part.redacted = bool(event.get("redacted"))
        reply.end_block(part)

    def _take_usage(self, usage: JsonObject) -> None:
        reply = self._reply
        counts = {name: token_count(usage, name) for name in (*_COUNTS, "reasoning")}
        counts["cacheWrite1h"] = min(token_count(usage, "cacheWrite1h"), counts["cacheWrite"])
        reply.usage = msgspec.convert(counts, Usage)
        reply.usage_final = reply.usage.prompt > 0
        cost = (usage.get("cost") or {}).get("total")
        if isinstance(cost, int | float) and 0 < cost < math.inf:  # 0 may mean that it is unknown
            reply.reported_cost = float(cost)


WIRE = Wire(
    url=lambda model: f"{base(model)}/messages",
    fields=_fields,
    messages=_messages,
    limit_output=_limit_output,
    decoder=_EventDecoder,
    history=("context", "messages"),
    call_ids="paired",
)
