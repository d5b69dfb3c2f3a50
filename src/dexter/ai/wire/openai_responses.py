"""OpenAI's Responses API, without stored state: every request carries the whole history."""

from collections.abc import Iterator, Sequence
from typing import Any

from dexter.ai import failures
from dexter.ai.failures import Fault
from dexter.ai.messages import Image, Text, Thinking, ToolCall, Usage, text_of
from dexter.ai.model import Model
from dexter.ai.prompt import Exchange, Prompt, split_id
from dexter.ai.reply import Kind, Part, Reply, token_count
from dexter.ai.wire import Tuning, Wire, base, data_url
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject

_MAX_CACHE_KEY_CHARS = 64
_KINDS: dict[str, Kind] = {"message": "text", "reasoning": "thinking", "function_call": "toolcall"}
_DELTAS: dict[str, Kind] = {
    "output_text.delta": "text",
    "refusal.delta": "text",
    "reasoning_summary_text.delta": "thinking",
    "reasoning_text.delta": "thinking",
    "function_call_arguments.delta": "toolcall",
}
_CUT_STOP = ("max_output_tokens", "max_messages", "reasoning_deadline_exceeded", "incomplete")
_FAILED_STOP = {"content_filter": Fault.FATAL, "cancelled": Fault.TRANSIENT}
_REASONING_FIELDS = ("type", "id", "summary", "content", "encrypted_content")


def _fields(model: Model, prompt: Prompt, tuning: Tuning) -> JsonObject:
    compat = model.compat
    body: JsonObject = {"model": model.id, "stream": True, "store": False}
    if prompt.system:
        role = "developer" if model.reasoning and compat.supports_developer_role else "system"
        body["messages"] = [{"role": role, "content": prompt.system}]
    if prompt.tools:
        # Left out, `strict` is true at OpenAI, which makes every argument a required one.
        body["tools"] = [
            {"type": "function", "name": tool.name, "description": tool.description}
            | {"parameters": tool.parameters, "strict": False}
            for tool in prompt.tools
        ]
    if tuning.cache != "none" and tuning.session_id and compat.prompt_cache_key_mode != "disabled":
        body["prompt_cache_key"] = tuning.session_id[:_MAX_CACHE_KEY_CHARS]
    if compat.supports_explicit_prompt_cache_mode:
        if tuning.cache == "none":  # these models charge for writing to the cache
            body["prompt_cache_options"] = {"mode": "explicit"}
    elif tuning.cache == "long" and compat.prompt_cache_key_mode == "enabled":
        body["prompt_cache_retention"] = "24h"
    if model.reasoning:
        body["include"] = ["reasoning.encrypted_content"]
    if model.reasoning and compat.supports_reasoning_effort:
        body["reasoning"] = {"effort": tuning.effort(model) or "none"}
        if tuning.thinking != "off":
            body["reasoning"]["summary"] = "auto"
    return body | tuning.sampling(model)


def _limit_output(model: Model, fields: JsonObject, tokens: int) -> None:
    if model.compat.supports_max_output_tokens:
        fields["max_output_tokens"] = tokens


def _messages(model: Model, exchange: Exchange, mark: JsonObject | None) -> list[JsonObject]:
    items = list(_reply_items(exchange, model.compat.supports_item_ids))
    for result in exchange.results:
        call_id, output = split_id(result.tool_call_id)[0], _content(result.content)
        items.append({"type": "function_call_output", "call_id": call_id, "output": output})
    if exchange.said:
        items.append({"role": "user", "content": _content(exchange.said)})
    return items


def _reply_items(exchange: Exchange, with_ids: bool) -> Iterator[JsonObject]:
    """The server ties an item's id to the reasoning before it, so both go back or neither does.
    Reasoning is of use only with its encrypted content, and with an item after it."""
    waiting: list[JsonObject] = []
    tied = False
    for block in exchange.reply:
        if isinstance(block, Thinking):
            item = _label(block.thinking_signature)
            tied = with_ids and bool(item.get("encrypted_content"))
            if item.get("encrypted_content"):
                kept = (name for name in _REASONING_FIELDS if with_ids or name != "id")
                waiting.append({name: item[name] for name in kept if item.get(name) is not None})
        else:
            yield from waiting
            waiting = []
            yield _call(block, tied) if isinstance(block, ToolCall) else _text(block, tied)


def _call(call: ToolCall, tied: bool) -> JsonObject:
    call_id, item_id = split_id(call.id)
    item = {"type": "function_call", "call_id": call_id, "name": call.name}
    item["arguments"] = jsontext.dumps(call.arguments)
    return item | ({"id": item_id, "status": "completed"} if tied and item_id else {})


def _text(block: Text, tied: bool) -> JsonObject:
    label = _label(block.text_signature)
    item: JsonObject = {"type": "message", "role": "assistant", "content": block.text}
    if tied and label.get("id"):
        content = [{"type": "output_text", "text": block.text, "annotations": []}]
        item |= {"id": label["id"], "status": "completed", "content": content}
    return item | ({"phase": label["phase"]} if label.get("phase") else {})


def _label(signature: str) -> JsonObject:
    """A session file may hold anything."""
    try:
        value = jsontext.loads(signature)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _content(blocks: Sequence[Text | Image]) -> str | list[JsonObject]:
    if all(isinstance(block, Text) for block in blocks):
        return text_of(blocks)
    return [
        {"type": "input_text", "text": block.text}
        if isinstance(block, Text)
        else {"type": "input_image", "detail": "auto", "image_url": data_url(block)}
        for block in blocks
    ]


class _EventDecoder:
    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._parts: dict[Any, Part] = {}
        """By output index and by the item's ids, since some servers leave out either."""
        self.over = False

    def feed(self, event: JsonObject) -> bool:
        reply, name = self._reply, str(event.get("type")).removeprefix("response.")
        match name:
            case "output_item.added" if event["item"]["type"] in _KINDS:
                self._open(event["item"], event.get("output_index"))
            case "output_item.done" if event["item"]["type"] in _KINDS:
                item, index = event["item"], event.get("output_index")
                self._complete(self._known(item, index) or self._open(item, index), item)
            case _ if name in _DELTAS and (part := self._target(event, _DELTAS[name])):
                reply.add(part, event["delta"])
            case "reasoning_summary_part.added" if part := self._target(event, "thinking"):
                reply.add(part, "\n\n" if part.pieces else "")
            case "function_call_arguments.done" if part := self._target(event, "toolcall"):
                reply.correct(part, event.get("arguments") or "")
            case "completed" | "incomplete" | "failed" | "done":
                self._finish(event["response"], name)
            case _ if name == "error" or event.get("error"):
                raise failures.from_payload(event)
            case _:
                return name == "created"
        return True

    def end(self, said_done: bool) -> bool:
        self._reply.check_stop(_FAILED_STOP)
        return self.over

    def _open(self, item: JsonObject, index: int | None) -> Part:
        call_id = item.get("call_id") or ""
        paired = f"{call_id}|{item['id']}" if call_id and item.get("id") else call_id
        part = self._reply.open(_KINDS[item["type"]], paired, item.get("name") or "")
        keys = (index, item.get("id") or None, call_id or None)
        self._parts.update((key, part) for key in keys if key is not None)
        return part

    def _known(self, item: JsonObject, index: int | None) -> Part | None:
        found = map(self._parts.get, (item.get("id"), item.get("call_id"), index))
        return next((part for part in found if part and part.kind == _KINDS[item["type"]]), None)

    def _target(self, event: JsonObject, kind: Kind) -> Part | None:
        named = map(self._parts.get, (event.get("item_id"), event.get("output_index")))
        parts = (*named, *self._reply.parts[-1:])
        return next((part for part in parts if part and part.kind == kind), None)

    def _complete(self, part: Part, item: JsonObject) -> None:
        reply = self._reply
        texts = [c.get("text") or c.get("refusal") or "" for c in item.get("content") or ()]
        if part.kind == "thinking":
            summaries = [summary["text"] for summary in item.get("summary") or ()]
            whole, signature = "\n\n".join(summaries or texts), jsontext.dumps(item)
        elif part.kind == "text":
            label = {"v": 1} | {name: item[name] for name in ("id", "phase") if item.get(name)}
            whole, signature = "".join(texts), jsontext.dumps(label)
        else:
            whole, signature = item.get("arguments") or "", ""
        reply.correct(part, whole)
        reply.sign(part, signature)
        reply.end_block(part)

    def _finish(self, response: JsonObject, ending: str) -> None:
        reply = self._reply
        self._take_usage(response.get("usage") or {})
        status = response.get("status") or ending
        if status == "failed":
            raise failures.from_payload({"error": response.get("error") or "The response failed"})
        streamed = bool(reply.parts)
        for item in response.get("output") or ():
            if item["type"] not in _KINDS:
                continue
            part = self._known(item, None) if streamed else self._open(item, None)
            # Azure may give the encrypted reasoning only here.
            late = item.get("encrypted_content") and part and _lacks_content(part)
            if part and (part.block is None or late):
                self._complete(part, item)
        reply.stop((response.get("incomplete_details") or {}).get("reason") or status, _CUT_STOP)
        self.over = True

    def _take_usage(self, usage: JsonObject) -> None:
        prompt, details = token_count(usage, "input_tokens"), usage.get("input_tokens_details")
        read, written = (token_count(details, n) for n in ("cached_tokens", "cache_write_tokens"))
        reasoning = token_count(usage.get("output_tokens_details"), "reasoning_tokens")
        beyond_prompt = token_count(usage, "total_tokens") - prompt
        output = max(token_count(usage, "output_tokens"), beyond_prompt)
        fresh = max(0, prompt - read - written)
        self._reply.usage = Usage(fresh, output, read, written, reasoning=reasoning)
        self._reply.usage_final = prompt > 0


def _lacks_content(part: Part) -> bool:
    return not _label(part.signature).get("encrypted_content")


WIRE = Wire(
    url=lambda model: f"{base(model)}/responses",
    fields=_fields,
    messages=_messages,
    limit_output=_limit_output,
    decoder=_EventDecoder,
    history=("input",),
    call_ids="paired",
)
