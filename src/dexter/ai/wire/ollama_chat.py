"""Ollama's own chat API. Unlike its imitation of OpenAI's, it lets a request choose the window."""

from collections.abc import Sequence

from dexter.ai import failures
from dexter.ai.messages import Image, Text, Usage, text_of
from dexter.ai.model import Model
from dexter.ai.prompt import Exchange, Prompt
from dexter.ai.reply import Reply, token_count
from dexter.ai.sse import MAX_EVENT_BYTES
from dexter.ai.think_tags import ThinkTags
from dexter.ai.wire import IMAGES_FOLLOW, Tuning, Wire, base, under_v1
from dexter.system.jsontext import JsonObject

_LEVELS_ONLY = "gpt-oss"
"""It ignores true and false. Other models may refuse a level."""


def _fields(model: Model, prompt: Prompt, tuning: Tuning) -> JsonObject:
    # Unless told, the server drops the oldest messages of a long prompt without a word.
    body: JsonObject = {"model": model.id, "stream": True, "truncate": False}
    body["options"] = {"num_ctx": model.context_window} | tuning.sampling(model)
    if prompt.system:
        body["messages"] = [{"role": "system", "content": prompt.system}]
    if prompt.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in prompt.tools]
    if model.reasoning:
        by_level = _LEVELS_ONLY in model.id or tuning.thinking in model.thinking_level_map
        body["think"] = tuning.thinking != "off" and (tuning.effort(model) if by_level else True)
    return body


def _limit_output(model: Model, fields: JsonObject, tokens: int) -> None:
    fields["options"] = fields.get("options", {}) | {"num_predict": tokens}


def _messages(model: Model, exchange: Exchange, mark: JsonObject | None) -> list[JsonObject]:
    sent = [_assistant(exchange)] if exchange.reply else []
    for result in exchange.results:
        answer = {
            "role": "tool",
            "tool_call_id": result.tool_call_id,
            "tool_name": result.tool_name,
        }
        sent.append({**answer, "content": text_of(result.content) or IMAGES_FOLLOW})
    # Many templates show the images of the user's messages only.
    if said := [*exchange.shown, *exchange.said]:
        sent.append(_user(said))
    return sent


def _user(blocks: Sequence[Text | Image]) -> JsonObject:
    images = [block.data for block in blocks if isinstance(block, Image)]
    message: JsonObject = {"role": "user", "content": text_of(blocks)}
    return message | ({"images": images} if images else {})


def _assistant(exchange: Exchange) -> JsonObject:
    message: JsonObject = {"role": "assistant", "content": exchange.text}
    if thinking := "".join(block.thinking for block in exchange.thoughts):
        message["thinking"] = thinking
    if exchange.calls:
        message["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in exchange.calls
        ]
    return message


class _Lines:
    """An object on each line."""

    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        ended, newline, rest = chunk.rpartition(b"\n")
        lines = []
        if newline:
            lines = bytes(self._rest + ended).split(b"\n")
            self._rest.clear()
        self._rest += rest
        if len(self._rest) > MAX_EVENT_BYTES:
            raise ValueError(f"an event is larger than {MAX_EVENT_BYTES} bytes")
        return [line for line in lines if line.startswith(b"{")]

    def end(self) -> list[bytes]:
        return self.feed(b"\n")


class _LineDecoder:
    def __init__(self, reply: Reply) -> None:
        self._reply, self._tags = reply, ThinkTags()
        self.over = False

    def feed(self, event: JsonObject) -> bool:
        reply, message = self._reply, event.get("message") or {}
        if event.get("error"):
            raise failures.from_payload(event)
        if thinking := message.get("thinking"):
            reply.say("thinking", thinking)
        for kind, piece in self._tags.split(message.get("content") or ""):
            reply.say(kind, piece)
        for call in message.get("tool_calls") or ():
            name, arguments = call["function"]["name"], call["function"].get("arguments")
            reply.close(reply.add_call(call.get("id") or "", name, arguments))
        if event.get("done"):
            self._finish(event)
        return True

    def end(self, said_done: bool) -> bool:
        return self.over

    def _finish(self, event: JsonObject) -> None:
        reply = self._reply
        for kind, piece in self._tags.flush():
            reply.say(kind, piece)
        reply.stop(event.get("done_reason") or "stop", ("length",))
        prompt = token_count(event, "prompt_eval_count")
        read = min(prompt, token_count(event, "prompt_eval_cached_count"))
        reply.usage = Usage(prompt - read, token_count(event, "eval_count"), read)
        reply.usage_final = prompt > 0
        self.over = True


WIRE = Wire(
    url=lambda model: f"{base(model).removesuffix('/v1')}/api/chat",
    fields=_fields,
    messages=_messages,
    limit_output=_limit_output,
    decoder=_LineDecoder,
    root=under_v1,
    framing=_Lines,
)
