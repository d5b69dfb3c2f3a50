"""The one way to a model: each attempt passes the hooks and the ledger, and outages are retried."""

import asyncio
import math
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent import events, hooks, size
from dexter.agent.settings import AgentSettings, RetrySettings
from dexter.ai.access import Access
from dexter.ai.credentials import Credentials
from dexter.ai.failures import Fault, ModelError
from dexter.ai.messages import AssistantMessage, Image, StopReason, Usage, blocks_of
from dexter.ai.model import Model, ThinkingLevel
from dexter.ai.prompt import Prompt
from dexter.ai.reply import Delta, Reply
from dexter.ai.request import Draft, Drafter
from dexter.ai.stream import stream
from dexter.ai.transport import Transport
from dexter.ai.wire import Tuning, session_headers
from dexter.guard.ledger import USEFUL_REPLY_TOKENS, Ledger
from dexter.guard.secrets import Secrets
from dexter.guard.spend import Reservation, Spend, as_spend

if TYPE_CHECKING:
    from dexter.agent.warming import Warmer

MAX_OUTPUT_TOKENS = 64_000
MAX_SERVER_WAIT_SECONDS = 60.0
_LONGEST_WAIT_SECONDS = 3600
"""Our clock stops while the machine sleeps, so a longer wait could outlast its cause."""
_TOO_MANY_REQUESTS = 429
_ESTIMATE_MARGIN = 1.1
"""Input may be this much larger than we think, which leaves less of the window for output."""

T = TypeVar("T")
Recorder = Callable[[AssistantMessage], None]


class Sent(Struct, frozen=True):
    """A turn's request, as it was answered."""

    draft: Draft
    tuning: Tuning
    lane: str
    output: int
    """Its output limit."""
    usage: Usage


def pause_seconds(retry: RetrySettings, attempt: int, asked: float) -> float:
    """The wait after so many earlier ones, where the server has `asked` for some seconds."""
    ceiling = min(retry.base_delay_ms << min(attempt, 30), retry.max_agent_delay_ms) / 1000
    return max(min(asked, _LONGEST_WAIT_SECONDS), ceiling * random.uniform(0.5, 1))


def output_room(model: Model, prompt_tokens: int) -> int:
    """The output limit that still fits the window."""
    left = model.context_window - round(prompt_tokens * _ESTIMATE_MARGIN)
    return min(model.max_tokens, MAX_OUTPUT_TOKENS, max(left, USEFUL_REPLY_TOKENS))


class Gate:
    def __init__(
        self,
        transport: Transport,
        credentials: Credentials,
        secrets: Secrets,
        ledger: Ledger,
        interceptors: hooks.Hooks,
        policy: AgentSettings,
        emit: events.Listener,
    ) -> None:
        self.ledger, self._secrets = ledger, secrets
        self._transport, self._credentials, self._hooks = transport, credentials, interceptors
        self.policy, self._emit = policy, emit
        self._drafters: dict[str, Drafter] = defaultdict(Drafter)
        """One for each lane, so that a switch encodes only what is new."""
        self.warmer: Warmer | None = None
        self.on_response: Callable[[int, Mapping[str, str]], None] | None = None
        """Is told each attempt's status and headers."""

    async def ask(
        self,
        model: Model,
        prompt: Prompt,
        thinking: ThinkingLevel,
        session_id: str,
        max_output: int,
        record: Recorder | None = None,
        lane: str = "",
        retry: RetrySettings | None = None,
    ) -> AssistantMessage:
        """One reply. With `record` it is a turn of the conversation: it streams as events, and
        each attempt, failed or not, is recorded. Without, it is a silent side request."""
        tuning = Tuning(
            thinking,
            self.policy.thinking_budgets,
            self.policy.cache_retention if record else "none",
            session_id,
            hold_price=self.ledger.caps_cost,
        )
        return await self.retried(
            model,
            lambda: self._attempt(model, prompt, tuning, max_output, record, lane),
            retry or self.policy.retry,
        )

    async def retried(
        self, model: Model, send: Callable[[], Awaitable[T]], retry: RetrySettings
    ) -> T:
        """Each call of `send` must pass the ledger, and mask the keys in its `ModelError`."""
        attempt, excused, renewed = 0, 0, False
        try:
            while True:
                try:
                    answer = await send()
                    break
                except ModelError as error:
                    if self._credentials.is_refusal(model, error.status) and not renewed:
                        renewed = True
                        if await self._credentials.renew(model):
                            continue
                    passing = error.fault is Fault.TRANSIENT or (error.resets and retry.wait_out)
                    if not passing or not (retry.enabled or retry.wait_out):
                        raise
                    excused += self._crowded_out(model, error)
                    if attempt >= retry.max_retries + excused and not retry.wait_out:
                        raise
                    delay = _delay(retry, error, max(attempt - excused, 0))
                    attempt += 1
                    most = max(retry.max_retries + excused, attempt)
                    fields = attempt, most, round(delay * 1000), str(error)
                    self._emit(events.AutoRetryStart(*fields))
                await asyncio.sleep(delay)
        except BaseException as error:
            if attempt:
                self._emit(events.AutoRetryEnd(False, attempt, str(error) or "Stopped"))
            raise
        if attempt:
            self._emit(events.AutoRetryEnd(True, attempt))
        return answer

    async def repeat(self, sent: Sent, output: int) -> Usage | None:
        """Send a turn's request once more and drop the reply. None if no money is to spare."""
        model, tuning, tokens = sent.draft.model, sent.tuning, sent.usage.prompt
        access = await self._access(model, tuning)
        held = self.ledger.reserve_warming(model, tokens, output, tuning.cache == "long", sent.lane)
        if not held:
            return None
        reply = Reply(model, lambda delta: None)
        try:
            body = sent.draft.body(output)
            await stream(self._transport, access, body, reply, self.idle_seconds())
        finally:
            settle(
                self.ledger, held, reply, Usage(cache_read=tokens), thinks=tuning.thinking != "off"
            )
        return reply.usage

    async def _access(self, model: Model, tuning: Tuning) -> Access:
        access = await self._credentials.access(model)
        return replace(access, headers=session_headers(model, tuning.session_id) | access.headers)

    def _crowded_out(self, model: Model, error: ModelError) -> bool:
        """Slows the whole tree down. While others of it are served, a refusal costs no retry."""
        pause = error.retry_after or self.policy.retry.base_delay_ms / 1000
        if error.status != _TOO_MANY_REQUESTS or pause > MAX_SERVER_WAIT_SECONDS:
            return False
        return self.ledger.slow_down(model.provider, pause)

    async def _attempt(
        self,
        model: Model,
        prompt: Prompt,
        tuning: Tuning,
        wanted: int,
        record: Recorder | None,
        lane: str,
    ) -> AssistantMessage:
        if self.warmer:
            await self.warmer.stop()
        access = await self._access(model, tuning)
        draft = await self._draft(model, prompt, tuning, lane, is_turn=record is not None)
        expected = Usage(input=size.prompt_tokens(prompt))
        purpose = "turn" if record else "summary"

        def on_delta(delta: Delta) -> None:
            if record:
                self._emit(events.MessageUpdate(reply.usage, delta))

        reply = Reply(model, on_delta)
        held = await self.ledger.reserve(
            model, purpose, draft.max_input, wanted, hour_cache=tuning.cache == "long", lane=lane
        )
        stop: StopReason = "aborted"
        failure: str | None = None
        try:
            if record:
                self._emit(events.MessageStart(reply.message("pending")))
            body = draft.body(held.output)
            await stream(self._transport, access, body, reply, self.idle_seconds())
            stop = reply.stop_reason or "stop"
        except Exception as error:
            stop, failure = "error", self._secrets.mask(str(error))  # some servers quote keys
            if isinstance(error, ModelError):
                error.args = (failure,)
            raise
        finally:
            settle(self.ledger, held, reply, expected, thinks=tuning.thinking != "off")
            if self.on_response and reply.http:
                self.on_response(*reply.http)
            message = reply.message(stop, failure)
            if record:
                record(message)
        if record and self.warmer:
            self.warmer.follow(Sent(draft, tuning, lane, held.output, message.usage))
        return message

    async def _draft(
        self, model: Model, prompt: Prompt, tuning: Tuning, lane: str, is_turn: bool
    ) -> Draft:
        intercepted = hooks.BeforeProviderRequest in self._hooks
        if is_turn and hooks.Context in self._hooks:
            changed = await self._hooks.run(hooks.Context(list(prompt.messages)))
            prompt, intercepted = replace(prompt, messages=changed.messages), True
        draft = (self._drafters[lane] if is_turn else Drafter()).draft(model, prompt, tuning)
        if not intercepted:
            return draft
        # What the server counted last time says nothing about a request that a hook has changed.
        sent = await self._hooks.run(hooks.BeforeProviderRequest(draft.payload()))
        blocks = (block for message in prompt.messages for block in blocks_of(message))
        return draft.with_payload(sent.payload, (b for b in blocks if isinstance(b, Image)))

    def idle_seconds(self) -> float | None:
        setting = self.policy.http_idle_timeout_ms
        if setting is None:
            return None
        return math.inf if setting in ("disabled", 0) else int(setting) / 1000


def settle(ledger: Ledger, held: Reservation, reply: Reply, expected: Usage, thinks: bool) -> None:
    """Charge a request, however it ended. `expected` stands in for usage that never came."""
    model, usage = reply.model, reply.usage
    if reply.billing == "none":
        reply.usage = model.priced(usage)
        ledger.settle(held, Spend())
    elif reply.usage_final:
        usage = model.priced(usage)
        if reply.reported_cost is not None:
            total = reply.reported_cost
            usage = replace(usage, cost=replace(usage.cost, total=total, unknown=False))
        reply.usage = usage
        ledger.settle(held, as_spend(usage))
    else:
        seen = -(-reply.received_bytes // size.BYTES_PER_TOKEN)
        guess = min(max(usage.output, seen), held.output)
        known = usage if usage.prompt else expected
        reply.usage = model.priced(replace(known, output=guess, estimated=True))
        # Unless the server said that it had stopped, it may have gone on to the limit.
        unseen = thinks or reply.billing == "open"
        output = held.output if unseen else min(held.output, reply.received_bytes)
        ledger.settle(held, as_spend(reply.usage), (usage.prompt or held.input, output))


def _delay(retry: RetrySettings, error: ModelError, attempt: int) -> float:
    asked = error.retry_after or 0
    if asked > MAX_SERVER_WAIT_SECONDS and not retry.wait_out:
        error.args = (f"{error}; the server asks for a wait of {asked:.0f} seconds",)
        raise error
    return pause_seconds(retry, attempt, asked)
