"""A scripted provider that keeps its own bill, and runs it up in every way that a real one may."""

import json
import random
import threading
from collections import Counter

from dexter.testing import Call, Failure, Raw, Reply
from dexter.testing.streams import events_for
from tests.support.long_work import is_summary

TIER_TOKENS = 2000
_BASE = {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75}
_DEAR = {name: 2 * rate for name, rate in _BASE.items()}
PRICE = {**_BASE, "tiers": [{"inputTokensAbove": TIER_TOKENS, **_DEAR}]}

REPORTED = ("plain", "to the limit", "refused")
UNREPORTED = ("cut", "no usage", "error event")


class Biller:
    """A step for `otherwise`. With `bytes_per_token` at 1, no tokenizer could count more."""

    def __init__(self, seed, bytes_per_token=1, ways=REPORTED + UNREPORTED):
        self.tokens, self.cost, self.requests = 0, 0.0, 0
        self.seen = Counter()
        self._chance, self._bytes_per_token, self._ways = random.Random(seed), bytes_per_token, ways
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            way = self._chance.choice([*self._ways, "plain", "plain"])
            self.seen.update([way, "summary" if is_summary(request) else "turn"])
            if way == "refused":
                return Failure(self._chance.choice([429, 500, 529]))
            return self._reply(request, way)

    def _reply(self, request, way):
        chance, body = self._chance, request.json
        limit = body.get("max_tokens") or body["max_completion_tokens"]
        prompt = _content_bytes(body) // self._bytes_per_token
        cached = int(prompt * chance.choice([0, 0, chance.random()]))
        text = "y" * min(limit, chance.randint(1, 100 if is_summary(request) else 1500))
        call = Call("output", {"n": self.requests, "chars": chance.choice([0, 200, 1500])})
        calls = [] if is_summary(request) or way == "error event" else [call]
        output = limit if way in ("to the limit", "cut") else len(text) // self._bytes_per_token
        reply = Reply(text, calls, input_tokens=prompt, cached_tokens=cached, output_tokens=output)
        events = list(events_for(reply, request, self.requests))
        fresh = "input"
        if b"cache_control" in request.body:
            usage, fresh = events[0]["message"]["usage"], "cacheWrite"
            usage["cache_creation_input_tokens"], usage["input_tokens"] = prompt - cached, 0

        rates = _DEAR if prompt > TIER_TOKENS else _BASE
        counts = {fresh: prompt - cached, "cacheRead": cached, "output": output}
        self.cost += sum(rates[name] * count for name, count in counts.items()) / 1e6
        self.tokens += prompt + output
        self.requests += 1

        if way == "cut":
            return Raw(events[: chance.randrange(len(events) - 2)], then="drop")
        if way == "error event":
            return Raw([*events[:-2], {"type": "error", "error": {"message": "overloaded"}}])
        return Raw(map(_without_usage, events) if way == "no usage" else events)


def _content_bytes(body):
    def without_marks(fields):
        return {name: value for name, value in fields.items() if name != "cache_control"}

    parts = [*body.get("tools", ()), *body.get("system", ()), *body["messages"]]
    parts = json.loads(json.dumps(parts), object_hook=without_marks)
    return sum(
        len(json.dumps(p, separators=(",", ":"), ensure_ascii=False).encode()) for p in parts
    )


def _without_usage(event):
    if isinstance(event, bytes):
        return event
    return {
        name: _without_usage(value) if name == "message" else value
        for name, value in event.items()
        if name != "usage"
    }
