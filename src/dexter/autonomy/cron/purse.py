"""A job spends from its session's ledger, under a cap of its own that outlasts sessions."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from dexter.autonomy.cron.jobs import Charged, Jobs, Withdrawn
from dexter.guard.books import Account, Books
from dexter.guard.ledger import Ledger
from dexter.guard.limits import Limits
from dexter.system.paths import Place


@contextmanager
def opened(jobs: Jobs, id: str, caps: Limits, session: Ledger) -> Iterator[Callable[[], Ledger]]:
    """For the holder of the repository. Gives the function that makes an attempt's ledger."""
    before = total(jobs.get(id).charged)
    cost, tokens = caps.max_cost, caps.max_tokens
    left = Limits(
        max_cost=None if cost is None else max(cost - before.cost, 0),
        max_tokens=None if tokens is None else max(tokens - before.tokens, 0),
    )
    account = session.open_account(left)
    try:
        now = Charged(before.tokens, before.cost, session.path.name, account)
        jobs.change(id, charged=now)
        try:
            yield lambda: Ledger(session.hand_over(account, delegated=False))
        finally:
            with suppress(Withdrawn):
                jobs.change(id, charged=total(now))
    finally:
        session.close_account(account)


def total(charged: Charged) -> Charged:
    """With its open account added in. A request that is not settled counts in full."""
    tokens, cost, name = charged.tokens, charged.cost, charged.account
    if name and (path := Place.LEDGERS.path / Path(charged.ledger).name).is_file():
        books = Books(path, "", {name: (account := Account(name, Limits()))}, own=name)
        with closing(Ledger(books)) as ledger:
            ledger.refresh()
        unsettled = [held.in_full() for held in books.under_way(name)]
        tokens += account.charged_tokens + sum(spend.tokens for spend in unsettled)
        cost += account.charged_cost + sum(spend.known_cost for spend in unsettled)
    return Charged(tokens, cost)
