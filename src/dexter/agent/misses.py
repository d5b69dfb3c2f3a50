"""Noticing that a turn paid again for what was in the provider's cache, and finding out why."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import dropwhile

import msgspec
from msgspec.structs import replace

from dexter.agent.compaction import MASK
from dexter.agent.session.entries import (
    CACHE_MISS,
    THINKING_DROPPED,
    THINKING_PAUSED,
    Compaction,
    ContextEdit,
    Custom,
    Entry,
    MessageEntry,
    Replacement,
    SystemMessage,
    ThinkingLevelChange,
)
from dexter.agent.session.log import SessionLog
from dexter.ai.messages import AssistantMessage, Usage
from dexter.ai.model import Model
from dexter.ai.wire import CacheRetention
from dexter.guard.spend import Miss

NOISE_TOKENS = 1024
"""Caches work in blocks, so this much may be paid for again with nothing amiss."""
USUAL_LIFETIME_SECONDS, LONG_LIFETIME_SECONDS = 300, 3600
_EXPLICIT_LIFETIME_SECONDS = 1800
"""The default of OpenAI's `prompt_cache_options.ttl`."""
MISS_ENTRY_VERSION = 1
_PRECEDENCE = ("model", "compaction", "repair", "reload", "thinking", "idle", "unexplained")
"""What we did is certain, so it comes before a lifetime, which servers only promise roughly."""


def known_lifetimes(model: Model) -> dict[str, float]:
    """In seconds, by retention. Empty where we can only guess."""
    explicit = model.compat.supports_explicit_prompt_cache_mode
    return model.prompt_cache or ({"short": _EXPLICIT_LIFETIME_SECONDS} if explicit else {})


def lifetime_ms(model: Model, retention: CacheRetention) -> float:
    """Counted from the start of the last request that wrote or read the entry."""
    listed = known_lifetimes(model)
    # Where nothing is listed, only a cache whose writes are sold can be bought for longer.
    if not listed and retention == "long" and model.cost and model.cost.cache_write:
        return LONG_LIFETIME_SECONDS * 1000
    return (listed.get(retention) or listed.get("short") or USUAL_LIFETIME_SECONDS) * 1000


def cached_by(usage: Usage) -> int:
    """What a request leaves in the cache. A server that reports no writes keeps the whole."""
    return usage.cache_read + usage.cache_write if usage.cache_write else usage.prompt


def recorded(entries: Iterable[Entry]) -> Iterator[Miss]:
    for entry in entries:
        if isinstance(entry, Custom) and entry.custom_type == CACHE_MISS:
            with suppress(msgspec.ValidationError):  # a session file may hold anything
                yield msgspec.convert(entry.data, Miss)


def as_entry(miss: Miss) -> Custom:
    return Custom(CACHE_MISS, {"version": MISS_ENTRY_VERSION, **msgspec.to_builtins(miss)})


class Misses:
    def __init__(self, log: SessionLog, retention: CacheRetention) -> None:
        self._log, self._retention = log, retention
        self._reporting: set[tuple[str, str]] = set()
        """The models whose server has spoken of its cache in this session."""
        for entry in log.entries.values():
            if reply := _counted(entry):
                self._hear(reply)

    def of_last_turn(self, model: Model, routed: bool, refreshed: int) -> Miss | None:
        """`refreshed` is when the cache was last warmed, in epoch milliseconds."""
        entries = dropwhile(lambda entry: not _reply(entry), self._log.back_from(self._log.leaf))
        if self._retention == "none" or not (reply := _counted(next(entries))):
            return None
        self._hear(reply)
        causes = {"unexplained"}
        for entry in entries:
            # Each lane has a cache of its own, in which the other lanes' turns never were.
            if (before := _counted(entry)) and (model.wrote(before) or not routed):
                break
            causes.add(_cause(entry, follows_session=reply.thinking_level is None))
        else:
            return None
        tokens = min(cached_by(before.usage), reply.usage.prompt) - reply.usage.cache_read
        if tokens <= NOISE_TOKENS or (before.provider, before.model) not in self._reporting:
            return None
        if not model.wrote(before):
            priced_cache = model.cost and model.cost.cache_read
            if (model.provider, model.id) not in self._reporting and not priced_cache:
                return None
            causes.add("model")
        if before.thinking_level != reply.thinking_level:
            causes.add("thinking")
        if reply.timestamp - max(before.timestamp, refreshed) > lifetime_ms(model, self._retention):
            causes.add("idle")
        cause = min(causes, key=_PRECEDENCE.index)
        return Miss(cause, tokens, _surcharge(model, reply.usage, tokens))

    def _hear(self, reply: AssistantMessage) -> None:
        if reply.usage.cache_read or reply.usage.cache_write:
            self._reporting.add((reply.provider, reply.model))


def _reply(entry: Entry) -> AssistantMessage | None:
    message = entry.message if isinstance(entry, MessageEntry) else None
    return message if isinstance(message, AssistantMessage) else None


def _counted(entry: Entry) -> AssistantMessage | None:
    """A reply whose prompt the server has counted."""
    reply = _reply(entry)
    return reply if reply and reply.usage.prompt and not reply.usage.estimated else None


def _cause(entry: Entry, follows_session: bool) -> str:
    match entry:
        case Compaction():
            return "compaction"
        case ContextEdit():
            return "compaction" if entry.replacement == Replacement(MASK) else "repair"
        case Custom() if entry.custom_type in (THINKING_DROPPED, THINKING_PAUSED):
            return "repair"
        case MessageEntry(message=SystemMessage()):
            return "reload"
        case ThinkingLevelChange() if follows_session:
            return "thinking"
        case _:
            return "unexplained"


def _surcharge(model: Model, usage: Usage, tokens: int) -> float | None:
    """What the request cost beyond one that had read these tokens from the cache."""
    if model.cost is None:
        return None
    written = max(usage.cache_write - tokens, 0)
    hit = replace(
        usage,
        input=usage.input + usage.cache_write - written - tokens,
        cache_read=usage.cache_read + tokens,
        cache_write=written,
        cache_write_1h=min(usage.cache_write_1h, written),
    )
    return max(model.priced(usage).cost.total - model.priced(hit).cost.total, 0)
