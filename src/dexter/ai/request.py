"""Turning a prompt into a request body, at a cost that grows only with what is new."""

from collections.abc import Iterable

from msgspec import Struct

from dexter.ai.messages import AssistantMessage, Image, Message
from dexter.ai.model import Model
from dexter.ai.prompt import Prompt, exchange, opens_exchange, split_id
from dexter.ai.wire import Tuning, wire_for
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject

MAX_IMAGE_TOKENS = 8000
"""The most that a shrunk image is taken to cost; its size in bytes says nothing about that."""
HIDDEN_TOOL_PROMPT_TOKENS = 1000
"""Servers add, and bill, text of their own that explains tool calls to the model."""


class Draft(Struct, frozen=True):
    """A request that lacks only its output limit."""

    model: Model
    fields: JsonObject
    messages: tuple[bytes | bytearray, ...]
    """Runs of encoded messages, to be joined with commas."""
    max_input: int
    """No server counts more input tokens than this."""

    def body(self, max_output: int) -> bytes:
        fields = dict(self.fields)
        wire = wire_for(self.model)
        wire.limit_output(self.model, fields, max_output)
        runs = [piece for run in self.messages if run for piece in (b",", run)][1:]
        opening = b",%s[" % b"{".join(b'"%s":' % name.encode() for name in wire.history)
        return b"".join(
            [jsontext.encode(fields)[:-1], opening, *runs, b"]", b"}" * len(wire.history)]
        )

    def payload(self) -> JsonObject:
        """The body as plain data, for an extension to change."""
        payload: JsonObject = jsontext.loads(self.body(self.model.max_tokens))
        return payload

    def with_payload(self, payload: JsonObject, images: Iterable[Image]) -> "Draft":
        """The same request with another body, which may hold some of `images`."""
        outer, *inner = wire_for(self.model).history
        fields = dict(payload)
        history = fields.pop(outer, [])
        for name in inner:
            history = history[name]
        messages = _encode_run(history)
        kept = [image for image in images if image.data.encode() in messages]
        bound = _fixed_bound(fields, has_tools=True) + token_bound(messages, kept)
        return Draft(self.model, fields, (messages,), bound)


class _Run(Struct, frozen=True):
    """One encoded exchange."""

    data: bytes
    token_bound: int
    call_ids: list[str]


class Drafter:
    """Remembers the encoded form of every exchange that can no longer change."""

    def __init__(self) -> None:
        self._reset(None, [], 0)

    def _reset(self, model: Model | None, messages: list[Message], rewritten: int) -> None:
        self._model, self._messages, self._rewritten = model, messages, rewritten
        self._sealed = bytearray()
        self._sealed_bound = 0
        self._taken: set[str] = set()
        self._starts = [-1]  # of the exchanges not yet sealed; the first has no reply
        self._scanned = 0

    def draft(self, model: Model, prompt: Prompt, tuning: Tuning) -> Draft:
        messages = prompt.messages
        same = model is self._model and messages is self._messages
        if not same or prompt.rewritten != self._rewritten:
            self._reset(model, messages, prompt.rewritten)
        new = range(self._scanned, len(messages))
        starts = self._starts + [index for index in new if opens_exchange(messages[index])]
        self._scanned = len(messages)
        spans = list(zip(starts, [*starts[1:], len(messages)], strict=True))
        asked = _previous_end(model, prompt, starts)
        for start, end in spans[:asked]:
            run = self._encode(model, prompt, start, end, None)
            self._sealed += b"," + run.data if self._sealed else run.data
            self._sealed_bound += run.token_bound
        self._starts = starts = starts[asked:]
        # The end of the previous request is marked to read the cache, and the new end to write it.
        marks = dict.fromkeys((starts[0], starts[-1]), tuning.cache_mark)
        tail = [self._encode(model, prompt, *span, marks.get(span[0])) for span in spans[asked:]]
        self._taken.difference_update(*(run.call_ids for run in tail))

        fields = wire_for(model).fields(model, prompt, tuning)
        leading = _encode_run(fields.pop("messages", []))
        if tail[1:] and (reported := _reported_input(model, prompt, tuning, starts[1])):
            bound = reported + sum(run.token_bound for run in tail[1:])
        else:
            fixed = _fixed_bound(fields, bool(prompt.tools)) + len(leading)
            bound = fixed + self._sealed_bound + sum(run.token_bound for run in tail)
        return Draft(model, fields, (leading, self._sealed, *(run.data for run in tail)), bound)

    def _encode(
        self, model: Model, prompt: Prompt, start: int, end: int, mark: JsonObject | None
    ) -> _Run:
        wire = wire_for(model)
        normal = exchange(prompt, max(start, 0), end, model, wire.call_ids, self._taken)
        data = _encode_run(wire.messages(model, normal, mark))
        call_ids = [split_id(result.tool_call_id)[0] for result in normal.results]
        return _Run(data, token_bound(data, normal.images), call_ids)


def _own_reply(model: Model, prompt: Prompt, index: int) -> AssistantMessage | None:
    """The message there, if this model wrote it after what now precedes it."""
    reply = prompt.messages[index] if index >= prompt.rewritten else None
    return reply if isinstance(reply, AssistantMessage) and model.wrote(reply) else None


def _previous_end(model: Model, prompt: Prompt, starts: list[int]) -> int:
    """Which exchange ended this model's previous request. Others may have answered since."""
    places = reversed(range(1, len(starts)))
    own = next((n for n in places if _own_reply(model, prompt, starts[n])), len(starts) - 1)
    return max(own - 1, 0)


def _reported_input(model: Model, prompt: Prompt, tuning: Tuning, index: int) -> int:
    """What the server counted for everything before that reply, if that still holds. It may not
    at another thinking level, since a server can leave earlier thinking out of its count."""
    reply = _own_reply(model, prompt, index)
    if reply and not reply.usage.estimated and reply.thinking_level in (None, tuning.thinking):
        return reply.usage.prompt
    return 0


def _fixed_bound(fields: JsonObject, has_tools: bool) -> int:
    return len(jsontext.encode(fields)) + HIDDEN_TOOL_PROMPT_TOKENS * has_tools


def _encode_run(messages: list[JsonObject]) -> bytes:
    return jsontext.encode(messages)[1:-1]


def token_bound(data: bytes, images: Iterable[Image]) -> int:
    """A token for each byte, and a fixed amount for each image."""
    return len(data) + sum(MAX_IMAGE_TOKENS - len(image.data) for image in images)
