"""A run's caps, which cover all its resumes, and the share of each item."""

import asyncio
import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import structs
from msgspec.structs import replace

from dexter.ai.model import Model
from dexter.autonomy.run_state import RunState
from dexter.autonomy.trail.asking import work_clock
from dexter.guard.books import ROOT, Account, Books
from dexter.guard.ledger import Ledger
from dexter.guard.limits import Limits, caps_spend
from dexter.guard.rolling import Charge, Window
from dexter.guard.spend import Spend, cost_text
from dexter.runtime.feature_settings import SubagentSettings
from dexter.system.paths import Place
from dexter.system.text import well_formed

DEFAULT_DOLLARS = 20.0
DEFAULT_TOKENS = 20_000_000
"""Where a price is unknown or nothing."""
DEFAULT_TURNS = 300
"""Of one attempt."""
LEAST_SHARE_DOLLARS = 5.0
LEAST_SHARE_TOKENS = 5_000_000
"""With less, a small cap would end every item halfway, where it should pause the run."""
_COUNT_SECONDS = 2
"""The most of a run's time that a kill leaves uncounted."""


class Budget:
    lender: Callable[[], Ledger] | None = None
    """Makes each attempt's ledger, for a run that spends from a session's."""
    account = ROOT
    """The one that holds the run's cap."""
    _patron: Ledger | None = None

    def __init__(
        self,
        run_state: RunState,
        caps: Limits,
        share: Limits,
        models: Iterable[Model],
        subagents: SubagentSettings,
        project: Path,
        fallbacks: Iterable[Model] = (),
    ) -> None:
        """`caps` and `share` are what the user names now. Raises `InputError`."""
        self._run_state, self._project, facts = run_state, project, run_state.facts
        named, self._share = overridden(facts.caps, caps), overridden(facts.share, share)
        models, self.is_default = list(models), not caps_spend(named)
        self.caps = with_default_cap(subagents.bounded(named), models)
        turns = DEFAULT_TURNS if named.max_turns is None else named.max_turns
        self.attempt = Limits(max_turns=turns, max_agents=self.caps.max_agents)
        self._root = replace(self.caps, max_turns=None, max_time=None, max_agents=named.max_agents)
        self.path = Place.LEDGERS.path / facts.ledger
        self._whole, self._counted = Ledger.at(self.path, self._root, project), work_clock()
        self._models, self._lent_before = [*models, *fallbacks], facts.lent
        self.roll((), [])
        facts.caps, facts.share = named, self._share

    def roll(self, windows: tuple[Window, ...], earlier: list[Charge]) -> None:
        """Add rolling caps, which also count what `earlier` runs spent. Raises `InputError`."""
        self._windows, self._earlier = windows, earlier
        for model in self._models:
            self.ledger_for("", 1).check_priced(model)

    @property
    def spend(self) -> Spend:
        if self.path.exists():
            self._whole.refresh()
        return self._whole.spend + self._lent

    @property
    def _lent(self) -> Spend:
        now = self._patron.spend_of(self.account) if self._patron else Spend()
        return self._lent_before + now

    @contextmanager
    def paid_by(self, patron: Ledger) -> Iterator[None]:
        """For a run that a model starts: its agents are subagents in that model's ledger."""
        caps = Limits(max_cost=self.caps.max_cost, max_tokens=self.caps.max_tokens)
        self._patron, self.account = patron, patron.open_account(caps, used=self.spend)
        try:
            yield
        finally:
            self._lent_before = self._lent
            patron.close_account(self.account)
            self._patron, self.account = None, ROOT

    @property
    def seconds_left(self) -> float | None:
        most = self.caps.max_time
        return None if most is None else max(most - self._run_state.facts.seconds, 0)

    def count(self) -> None:
        """Saves the time, and what a session has paid. The clock stands still during a suspend."""
        before, self._counted = self._counted, work_clock()
        self._run_state.facts.seconds += self._counted - before
        self._run_state.facts.lent = self._lent
        self._run_state.save()

    async def keep_counting(self) -> None:
        while self.caps.max_time is not None or self._patron:
            await asyncio.sleep(_COUNT_SECONDS)
            self.count()

    def ledger_for(self, item: str, items: int) -> Ledger:
        """For one of so many items. What it spent before a pause counts. Close it."""
        if self.lender:
            return self.lender()
        if patron := self._patron:
            return patron.below(self._share_of(items), self.account, delegated=True)
        name = f"{hashlib.sha256(item.encode(errors='replace')).hexdigest()[:8]}/"
        root = Account.after(self._lent, ROOT, self._root)
        accounts = {ROOT: root, name: Account(name, self._share_of(items))}
        books = Books(self.path, well_formed(str(self._project)), accounts, own=name)
        return Ledger(replace(books, windows=self._windows, recent=list(self._earlier)))

    def describe(self) -> str:
        return in_words(self.caps)

    def standing(self) -> str:
        spend = self.spend
        used = f"{spend.tokens:,}" if self.caps.max_cost is None else cost_text(spend)
        return f"{used} of {self.describe()}"

    def close(self) -> None:
        self._whole.close()

    def _share_of(self, items: int) -> Limits:
        if self._share != Limits():
            return self._share
        part, cost, tokens = max(1 / 3, 1.5 / items), self.caps.max_cost, self.caps.max_tokens
        return Limits(
            max_cost=None if cost is None else max(round(cost * part, 2), LEAST_SHARE_DOLLARS),
            max_tokens=None if tokens is None else max(int(tokens * part), LEAST_SHARE_TOKENS),
        )


def with_default_cap(
    caps: Limits,
    models: Iterable[Model],
    dollars: float = DEFAULT_DOLLARS,
    tokens: int = DEFAULT_TOKENS,
) -> Limits:
    """Unless they cap spend already."""
    if caps_spend(caps):
        return caps
    priced = all(map(costs_money, models))
    return replace(caps, max_cost=dollars) if priced else replace(caps, max_tokens=tokens)


def in_words(caps: Limits) -> str:
    cost, tokens = caps.max_cost, caps.max_tokens
    parts = [] if cost is None else [f"${cost:g}"]
    return " and ".join([*parts, *([] if tokens is None else [f"{tokens:,} tokens"])])


def overridden(kept: Limits, named: Limits) -> Limits:
    return replace(kept, **{k: v for k, v in structs.asdict(named).items() if v is not None})


def costs_money(model: Model) -> bool:
    return model.cost is not None and any(model.cost.dearest(0, False))
