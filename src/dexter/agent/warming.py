"""Repeating the last request just before its cache entry expires, where that should save money."""

import asyncio
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent import events
from dexter.agent.compaction import Compactor
from dexter.agent.conversation import Conversation
from dexter.agent.gate import Sent
from dexter.agent.misses import cached_by, known_lifetimes, lifetime_ms
from dexter.ai.messages import Usage
from dexter.system import debuglog, jsontext
from dexter.system.clock import epoch_ms

DUE_AT = 0.9
"""Of the entry's lifetime."""
LEAST_SAVING_DOLLARS = 0.05
LEAST_OUTPUT_TOKENS = 16
"""OpenAI's Responses API refuses a lower limit."""


class _Outlook(Struct, frozen=True):
    chance: float
    """That a real request comes in time to read the refreshed entry."""
    most: int
    """Refreshes since the last real request."""


_WORKING = _Outlook(1, 12)
_IDLE = _Outlook(0.15, 6)
"""The chance is the one that pi's authors measured in their own use."""


class Warmer:
    def __init__(
        self,
        conversation: Conversation,
        compactor: Compactor,
        when_idle: bool,
        check_time: Callable[[], None],
        rest: Callable[[], None],
    ) -> None:
        """`check_time` raises once the time cap is reached; `rest` lets go of connections."""
        self._conversation, self._compactor, self._when_idle = conversation, compactor, when_idle
        self._check_time, self._rest = check_time, rest
        self._task: asyncio.Task[None] | None = None
        self._working = False
        self._began = 0
        self.refreshed: dict[str, int] = {}
        """When each model's entry was last refreshed, in epoch milliseconds."""

    def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.AgentStart | events.AgentEnd):
            self._working = isinstance(event, events.AgentStart)

    async def stop(self) -> None:
        """Before each real request, and at the end. A refresh under way is settled first."""
        if task := self._task:
            task.cancel()
            await asyncio.wait([task])
        self._task, self._began = None, epoch_ms()

    def follow(self, sent: Sent) -> None:
        """A turn has been answered."""
        usage, model = sent.usage, sent.draft.model
        caches = sent.tuning.cache != "none" and (usage.cache_read or usage.cache_write)
        suits = known_lifetimes(model) and model.compat.supports_max_output_tokens
        if caches and suits and not usage.estimated:
            self._task = asyncio.create_task(self._keep(sent, self._began, self._prefix()))

    async def _keep(self, sent: Sent, touched: int, prefix: object) -> None:
        model, spent, count = sent.draft.model, 0.0, 0
        lifetime = lifetime_ms(model, sent.tuning.cache)
        try:
            while True:
                await asyncio.sleep((touched + lifetime * DUE_AT - epoch_ms()) / 1000)
                self._check_time()
                output, now = _least_output(sent), epoch_ms()
                # The sleep does not count a suspension, and the provider's clock does.
                if now >= touched + lifetime or not self._will_be_read(prefix):
                    return
                if not self._pays(sent, output, spent, count):
                    return
                if not (usage := await self._conversation.gate.repeat(sent, output)):
                    return
                self.refreshed[str(model)] = touched = now
                spent, count = spent + usage.cost.total, count + 1
                self._rest()
                if usage.cache_read < cached_by(sent.usage) / 2:
                    return  # the server does not keep its entries for as long as we think
        except Exception as error:  # the next real request reports whatever matters
            debuglog.record(error)
            self._rest()

    def _prefix(self) -> object:
        """Equal for as long as the next request would extend the last."""
        conversation, view = self._conversation, self._conversation.log.view
        return view, view.rewritten, view.preamble, str(conversation.model), conversation.thinking

    def _will_be_read(self, prefix: object) -> bool:
        fits = self._conversation.prompt_tokens() <= self._compactor.threshold
        return fits and prefix == self._prefix()

    def _pays(self, sent: Sent, output: int, spent: float, count: int) -> bool:
        # A router may give the next prompt to another lane.
        if not self._working and (not self._when_idle or sent.lane):
            return False
        outlook, priced = _WORKING if self._working else _IDLE, sent.draft.model.priced
        tokens = cached_by(sent.usage)
        hit = Usage(input=sent.usage.prompt - tokens, cache_read=tokens)
        for_an_hour = tokens if sent.usage.cache_write_1h else 0
        missed = replace(hit, cache_read=0, cache_write=tokens, cache_write_1h=for_an_hour)
        saving = priced(missed).cost.total - priced(hit).cost.total
        cost = priced(replace(hit, output=output)).cost.total
        worthwhile = outlook.chance * saving - cost >= LEAST_SAVING_DOLLARS
        return worthwhile and spent + cost <= saving and count < outlook.most


def _least_output(sent: Sent) -> int:
    """The lowest limit that changes nothing else in the request. A limit that is lower still can
    cut the thinking budget, on which the cache is keyed."""
    bare = replace(sent.draft, messages=())
    real = jsontext.loads(bare.body(sent.output))

    def harmless(limit: int) -> bool:
        return _differences(real, jsontext.loads(bare.body(limit))) <= 1

    least = min(LEAST_OUTPUT_TOKENS, sent.output)
    return least + bisect_left(range(least, sent.output), True, key=harmless)


def _differences(one: Any, other: Any) -> int:
    if isinstance(one, dict) and isinstance(other, dict):
        return sum(_differences(one.get(name), other.get(name)) for name in one.keys() | other)
    return int(one != other)
