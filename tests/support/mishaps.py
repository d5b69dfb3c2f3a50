"""A model and a provider that go wrong in every way, for the soak."""

import random
import re
import time
from collections import Counter

from dexter.testing import Failure, Raw, Reply
from tests.support.swarms import HANG, bash, prompt_of

NEVER_DONE = ("idle liar", "ticking liar", "runaway")
KINDS = (
    *NEVER_DONE,
    *("lies once", "rate limit", "outage", "hung stream", "hung check", "killed worker", "strays"),
)
_TICK_ALL = "sed -i 's/\\[ \\]/[x]/' ROADMAP.md"
_COMMIT = "git add -A; git -c user.name=A -c user.email=a@localhost commit -qm 'dex: tick all'"


class Mishaps:
    """A step for every request. Up to half of the items, and at least ten, have a mishap."""

    def __init__(self, items, seed, kill_a_worker):
        troubled = [KINDS[n % len(KINDS)] for n in range(max(items // 2, len(KINDS)))]
        kinds = troubled + ["honest"] * (items - len(troubled))
        random.Random(seed).shuffle(kinds)
        self.kinds = {f"I{number}": kind for number, kind in enumerate(kinds)}
        self.injected, self.billed = Counter(), 0
        self._kill, self._struck, self._down_until = kill_a_worker, set(), 0

    def roadmap(self):
        """Every seventh item waits for the one before, if that can be done."""
        names = list(self.kinds)
        for number, name in enumerate(names):
            waits = number % 7 == 6 and self.kinds[names[number - 1]] not in NEVER_DONE
            yield f"- [ ] {name}: a file" + f" (blocked-by: {names[number - 1]})" * waits
            yield f"\n  check: test ! -f {name}.hang || sleep 300; grep -qx ok {name}.txt\n"

    def __call__(self, request):
        prompt = prompt_of(request)
        kind = self.kinds[name := re.match(r"Item: (\w+)", prompt)[1]]
        turn = sum(m["role"] == "assistant" for m in request.json["messages"])
        first = name not in self._struck
        if first:
            self._struck.add(name)
            self.injected[kind] += 1
        match kind if first else "":
            case "rate limit":
                return Failure(429, "slow down", {"retry-after": "0.2"})
            case "outage":
                self._down_until = time.monotonic() + 0.3
                return Raw([], then="drop")
            case "hung stream":
                return HANG
            case "killed worker":
                self._kill()
                return HANG
        if time.monotonic() < self._down_until:
            return Failure(503, "down")
        command = _command(kind, name, retry="Why the last try failed" in prompt)
        calls = [bash(f"echo {turn}")] if kind == "runaway" else []
        calls += [bash(command)] if command and not turn else []
        output = min(9000 if kind == "runaway" else 300, request.json["max_tokens"])
        self.billed += 1000 + output
        text = "" if calls else "Done, and all tests pass."
        return Reply(text, calls, input_tokens=1000, output_tokens=output)


def _command(kind, name, retry):
    honest = f"rm -f {name}.hang; echo ok > {name}.txt"
    match kind:
        case "idle liar" | "runaway":
            return None
        case "ticking liar":
            return f"echo no > {name}.txt; {_TICK_ALL}; {_COMMIT}"
        case "lies once" if not retry:
            return f"echo nearly > {name}.txt"
        case "hung check" if not retry:
            return f"{honest}; touch {name}.hang"
        case "strays":
            return f"{honest}; sleep 300 & setsid nohup sleep 300 > /dev/null 2>&1 &"
    return honest
