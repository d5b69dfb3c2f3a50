"""A lane's spend, entered in the tree's ledger as it becomes known."""

import math
from contextlib import ExitStack

from msgspec.structs import replace

from dexter.ai.model import PER_MILLION, Model, Price
from dexter.guard.ledger import AMPLE_REPLY_TOKENS, Ledger
from dexter.guard.spend import Reservation, Spend
from dexter.system.clock import epoch_ms
from dexter.system.errors import LimitReached

CHARS_PER_TOKEN = 4
MAX_LEASED_TOKENS, MAX_LEASED_DOLLARS = 20_000_000, 20
"""The most that a lane sets aside of a cluster's caps, all of which its worker's death loses."""
_PURPOSE = "lane"


class Meter:
    """A request under way is noted in the ledger, so that a kill leaves an estimate of it."""

    def __init__(self, ledger: Ledger, model: str, context: int, max_turns: int | None) -> None:
        self._ledger, self._max_turns = ledger, max_turns
        self._context = context
        """The tokens that the next request will have, as far as we know."""
        self._held: Reservation | None = None
        self._written = 0
        # A correction must fall under the same day and model as what it corrects.
        self._time, self.model = epoch_ms(), model
        self.spend = Spend()

    def uses(self, model: str) -> None:
        if not self.spend.requests:
            self.model = f"{self.model.partition('/')[0]}/{model}"

    def check(self) -> float:
        """The dollars that are left. Raises `LimitReached` if no further request is allowed."""
        if self._max_turns is not None and self.spend.requests >= self._max_turns:
            raise LimitReached(f"The run reached --max-turns {self._max_turns}")
        return self._ledger.dollars_left()

    async def allowance(self, until: ExitStack) -> float:
        """The dollars to start with. A lane cannot wait for a lease once it runs, so where other
        machines share the caps, it first reserves what one very long reply would get."""
        if not (caps := self._ledger.leased_caps):
            return self.check()
        tokens = min(caps.max_tokens or 4 * AMPLE_REPLY_TOKENS, MAX_LEASED_TOKENS)
        dollars = min(caps.max_cost or 0, MAX_LEASED_DOLLARS)
        price = Price(input=0, output=dollars / tokens / PER_MILLION)
        provider, _, name = self.model.partition("/")
        model = Model(id=name, provider=provider, api="", base_url="", cost=price)
        held = await self._ledger.reserve(model, _PURPOSE, 0, tokens)
        until.callback(self._ledger.settle, held, Spend())
        return min(self.check(), math.inf if caps.max_cost is None else held.cost(0, held.output))

    def begin(self) -> None:
        """The request is counted even if it is one too many, since it may have left already."""
        if not self._held:
            self._held = self._ledger.note(self.model, _PURPOSE, self._context, self._time)
            self._written = 0
            self.check()

    def wrote(self, text: str) -> None:
        self._written += len(text)

    def read(self, text: str) -> None:
        """A tool's result, which the next request will carry."""
        self._context += len(text) // CHARS_PER_TOKEN

    def replied(self, used: Spend, cost: float | None) -> None:
        """`used` has the tokens of one request."""
        if used.tokens:
            self._context = used.tokens
            self._enter(_priced(used, 1, cost))
        self.release()

    def estimate(self) -> None:
        """The request under way, if any, has ended with no word of its usage."""
        if self._held:
            used = Spend(input=self._context, output=self._written // CHARS_PER_TOKEN, estimated=1)
            self.replied(used, None)

    def total(self, used: Spend, cost: float | None) -> None:
        """The lane's own sum, which replaces all that was entered."""
        if used.tokens:
            requests = max(1, self.spend.requests + bool(self._held))
            self._enter(_priced(used, requests, cost) - self.spend)
        self.release()

    def release(self) -> None:
        """The request under way, if any, has cost nothing or has been entered."""
        if held := self._held:
            self._held = None
            self._ledger.settle(held, Spend())

    def _enter(self, spend: Spend) -> None:
        self._ledger.settle(self._ledger.note(self.model, _PURPOSE, 0, self._time), spend)
        self.spend += spend


def _priced(used: Spend, requests: int, cost: float | None) -> Spend:
    unpriced = requests if cost is None else 0
    return replace(used, requests=requests, known_cost=cost or 0, unpriced=unpriced)
