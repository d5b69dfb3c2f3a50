"""The provider that a contestant sees. It passes each request on through the ledger, with the real
key, so that one cap and one count hold for harnesses that know of neither."""

import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from msgspec.structs import replace

from dexter.agent.gate import output_room, settle
from dexter.agent.size import BYTES_PER_TOKEN
from dexter.ai.credentials import Credentials
from dexter.ai.failures import MALFORMED, Fault, ModelError
from dexter.ai.messages import Usage
from dexter.ai.model import Model
from dexter.ai.reply import Reply
from dexter.ai.request import HIDDEN_TOOL_PROMPT_TOKENS
from dexter.ai.stream import stream
from dexter.ai.transport import Response, Transport
from dexter.ai.wire import wire_for
from dexter.ai.wire.openai_completions import routing
from dexter.evals.harnesses import Seat
from dexter.evals.loopback import Exchange, serving
from dexter.guard.ledger import Ledger
from dexter.system import jsontext
from dexter.system.errors import DexterError, LimitReached
from dexter.system.jsontext import JsonObject

_LIMIT_FIELDS = (
    *("max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("maxOutputTokens", "maxTokens", "num_predict"),
)
_NESTS = ("generationConfig", "inferenceConfig", "options")
_ALWAYS_STREAMED = (
    "google-generative-ai",
    "google-vertex",
    "bedrock-converse-stream",
    "pi-messages",
)
_UNPRICED_FIELDS = (
    *("previous_response_id", "conversation", "prompt", "cachedContent", "best_of"),
    *("service_tier", "speed", "inference_geo", "models", "fallbacks"),
    *("web_search_options", "plugins", "mcp_servers", "container"),
)
"""Each could make a request cost more than its size and the listed price allow."""
_HOSTED_TOOL = re.compile(
    r"(web|file|x|google)_?(search|fetch)|url_?context|code_?(execution|interpreter)"
    r"|image_generation|mcp|advisor|openrouter:",
    re.IGNORECASE,
)
"""The provider runs these itself, and bills for them beyond the request."""
_OWN_HEADERS = (
    *("host", "connection", "content-length", "content-type", "transfer-encoding", "expect"),
    *("accept-encoding", "authorization", "x-api-key", "x-goog-api-key", "api-key"),
)
_ANSWER_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-should-retry")
_NOT_THE_HARNESS = (401, 402, 403, 404)
_REFUSED, _UNKNOWN, _UNREACHED = 400, 404, 502
"""No harness retries the first."""


class Relay:
    """For one trial."""

    def __init__(
        self,
        transport: Transport,
        credentials: Credentials,
        mask: Callable[[str], str],
        ledger: Ledger,
    ) -> None:
        self._transport, self._credentials, self._mask = transport, credentials, mask
        self._ledger, self._turns = ledger, 0
        self._models: dict[str, Model] = {}
        self.answered = False
        """Whether the model has given any whole reply."""
        self.trouble: DexterError | None = None
        """Why the latest request failed."""
        self.limit: str | None = None
        """A cap of the trial's own that stopped it."""
        self.run_limit: str | None = None
        """A cap of the whole run that did."""

    @property
    def outage(self) -> bool:
        """Whether the latest request failed through no fault of the harness."""
        if not isinstance(error := self.trouble, ModelError):
            return error is not None
        return self.passing or error.quota or error.status in _NOT_THE_HARNESS

    @property
    def passing(self) -> bool:
        """Whether that failure may be over soon."""
        return isinstance(self.trouble, ModelError) and self.trouble.fault is Fault.TRANSIENT

    @asynccontextmanager
    async def offering(self, seats: list[Seat]) -> AsyncIterator[list[Seat]]:
        """The same seats, at addresses that nobody can guess."""
        async with serving(self._answer) as url:
            offered = []
            for seat in seats:
                self._models[name := os.urandom(16).hex()] = seat.model
                offered.append(replace(seat, model=replace(seat.model, base_url=f"{url}/{name}")))
            yield offered

    async def _answer(self, exchange: Exchange) -> None:
        name = exchange.path.removeprefix("/").partition("/")[0]
        model = self._models.get(name)
        expected = model and wire_for(model).url(replace(model, base_url=f"http://relay/{name}"))
        if not (model and expected) or urlsplit(expected).path != exchange.path:
            return _refuse(exchange, _UNKNOWN, "The relay passes on model requests only")
        try:
            body = jsontext.loads(bytes(exchange.body))
            wanted = _output_limit(body, model, len(exchange.body))
            _require_meterable(body, model, wanted)
        except MALFORMED as error:
            return _refuse(exchange, _REFUSED, f"The relay cannot meter this request ({error})")
        try:
            await self._pass_on(exchange, model, body, wanted)
            self.answered, self.trouble = True, None
        except LimitReached as error:
            _refuse(exchange, _REFUSED, str(error))
        except DexterError as error:
            error.args = (self._mask(str(error)),)
            self.trouble = error
            if not exchange.begun:
                status = (error.status or _UNREACHED) if isinstance(error, ModelError) else _REFUSED
                _refuse(exchange, status, str(error))

    async def _pass_on(
        self, exchange: Exchange, model: Model, body: JsonObject, wanted: int
    ) -> None:
        if (most := self._ledger.limits.max_turns) is not None and self._turns >= most:
            self.limit = f"It reached --max-turns {most}"
            raise LimitReached(self.limit)
        access = await self._credentials.access(model)
        theirs = {k: v for k, v in exchange.headers.items() if k not in _OWN_HEADERS}
        bound = len(exchange.body) + HIDDEN_TOOL_PROMPT_TOKENS
        try:
            held = await self._ledger.reserve(
                model, "eval", bound, wanted, b'"1h"' in exchange.body
            )
        except LimitReached as error:
            self._stopped(self._ledger.tight_account, str(error))
            raise
        tight = self._ledger.tight_account, self._ledger.tight_cap
        reply = Reply(model, lambda delta: None)
        reply.may_circle = True

        def tap(response: Response, chunk: bytes) -> None:
            if not exchange.begun:
                kept = {k: v for k, v in response.headers.items() if k in _ANSWER_HEADERS}
                exchange.begin(response.status, kept)
            if response.status >= 300:  # some servers quote the key
                chunk = self._mask(chunk.decode(errors="replace")).encode()
            exchange.write(chunk)

        self._turns += 1
        try:
            sent = _metered(body, model, held.output, self._ledger.caps_cost)
            access = replace(access, headers=theirs | access.headers)
            await stream(self._transport, access, sent, reply, tap=tap)
        except ModelError as error:
            self._turns -= 1
            if self._credentials.is_refusal(model, error.status):
                with suppress(DexterError):
                    await self._credentials.renew(model)
            raise
        finally:
            expected = Usage(input=len(exchange.body) // BYTES_PER_TOKEN)
            settle(self._ledger, held, reply, expected, thinks=model.reasoning)
            self.answered |= bool(reply.received_bytes)
        if reply.stop_reason == "length" and held.output < wanted and tight[1]:
            self._stopped(tight[0], f"A reply was cut short for {tight[1]}")

    def _stopped(self, account: str | None, why: str) -> None:
        if account == self._ledger.account:
            self.limit = why.replace("--max-", "--max-item-")
        else:
            self.run_limit = why


def _output_limit(body: JsonObject, model: Model, size: int) -> int:
    """What the request asks for, wherever its protocol says so."""
    places = (body, *(body.get(nest) or {} for nest in _NESTS))
    named = (place[field] for place in places for field in _LIMIT_FIELDS if place.get(field))
    asked = int(next(named, 0))
    return (
        min(asked, model.max_tokens) if asked > 0 else output_room(model, size // BYTES_PER_TOKEN)
    )


def _require_meterable(body: JsonObject, model: Model, wanted: int) -> None:
    if not (model.api in _ALWAYS_STREAMED or body.get("stream") is True):
        raise ValueError("it asks for no stream")
    for tool in body.get("tools") or ():
        for kind in filter(_HOSTED_TOOL.match, [tool["type"]] if tool.get("type") else tool):
            raise ValueError(f"the provider would run the tool {kind}")
    wire_for(model).limit_output(model, dict(body), wanted)


def _metered(body: JsonObject, model: Model, output: int, hold_price: bool) -> bytes:
    """The request for this model and no other, within what was reserved."""
    fields = {name: value for name, value in body.items() if name not in _UNPRICED_FIELDS}
    if "model" in fields:
        fields["model"] = model.id
    if routes := routing(model, hold_price):
        fields["provider"] = routes
    wire_for(model).limit_output(model, fields, output)
    return jsontext.encode(fields)


def _refuse(exchange: Exchange, status: int, why: str) -> None:
    exchange.begin(status, {"content-type": "application/json"})
    error = {"type": "invalid_request_error", "message": why}
    exchange.write(jsontext.encode({"type": "error", "error": error}))
