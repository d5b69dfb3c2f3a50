import random
import zlib

import pytest
from msgspec import msgpack

from dexter.guard.lease import Amount
from dexter.swarm.cluster.messages import Ask, Ending, Funding, Outcome
from dexter.swarm.cluster.workflows.purse import Contents, Holder, Purse

NOTHING = Amount()
PAYLOAD_BYTES = 2 * 1024 * 1024


def purse_of(funds, tasks, final=True):
    purse = Purse(Contents(Funding(0, funds, final)))
    for number in range(tasks):
        purse.open(number)
    return purse


def answer(purse, ask):
    grant, holder = purse.weigh(ask, frozen=False)
    if holder:
        purse.put(ask.number, holder)
    return grant


def priced(tokens):
    return Amount(tokens, tokens * 0.0137)


class Attempt:
    """Spends as a worker would: only within what it was granted."""

    def __init__(self, number, attempt, requests):
        self.number, self.attempt, self.requests = number, attempt, requests
        self.serial, self.spent, self.lease = 0, NOTHING, NOTHING

    def ask(self, least, most):
        self.serial, self.lease = self.serial + 1, self.spent
        return Ask(self.number, self.attempt, self.serial, self.spent, self.spent, least, most)


@pytest.mark.sampled(8)
@pytest.mark.parametrize("seed", range(400))
def test_the_cap_holds_and_every_task_ends_whatever_dies_or_comes_twice(seed):
    dice = random.Random(seed)
    funds = dice.choice([Amount.cap(4000, None), Amount.cap(None, 50.1), Amount(5000, 40.7)])
    purse, bill, sent, zombies = purse_of(funds, 8), NOTHING, [], []
    live = [Attempt(number, 1, dice.randint(1, 9)) for number in range(8)]

    def end(attempt, *, reported):
        outcome = Outcome(attempt.number, "done", charged=attempt.spent)
        sent.append(Ending(outcome, attempt.attempt, reported, last=reported))
        assert purse.settle(sent[-1])
        live.remove(attempt)

    for _ in range(20_000):
        if not live:
            break
        attempt, roll = dice.choice(live + zombies), dice.random()
        if roll < 0.2 and sent:
            late = dice.choice(sent)
            assert answer(purse, late) if isinstance(late, Ask) else not purse.settle(late)
        elif roll < 0.25:
            purse = Purse(msgpack.decode(msgpack.encode(purse.contents), type=Contents))
        elif roll < 0.28 and attempt in live:
            end(attempt, reported=False)
            zombies.append(attempt)
            live.append(Attempt(attempt.number, attempt.attempt + 1, attempt.requests))
        elif not attempt.requests and attempt in live:
            end(attempt, reported=True)
        elif (least := attempt.spent + priced(size := dice.randint(50, 600))).fits(attempt.lease):
            used = priced(dice.randint(0, size))
            attempt.spent, attempt.requests = attempt.spent + used, attempt.requests - 1
            bill += used
        else:
            sent.append(attempt.ask(least, least * dice.uniform(1, 4)))
            grant = answer(purse, sent[-1])
            assert grant.revoked == (attempt in zombies)
            if grant.revoked:
                zombies.remove(attempt)
            elif least.fits(grant.lease):
                attempt.lease = grant.lease
            elif not least.fits(grant.ceiling):
                others = sum((other.spent for other in live if other is not attempt), NOTHING)
                assert not (purse.contents.charged + others + least).fits(funds - Amount(0, 1e-8))
                end(attempt, reported=True)
        rounding = Amount(0, 1e-10)
        assert bill.fits(purse.committed + rounding) and purse.committed.fits(funds + rounding)
    assert not live and not purse.holders


def test_a_late_copy_of_an_ask_takes_back_nothing_that_was_granted_since():
    purse, attempt = purse_of(Amount(100), 1), Attempt(0, 1, 1)
    too_much, enough = attempt.ask(Amount(200), Amount(200)), attempt.ask(Amount(9), Amount(900))
    assert answer(purse, enough).lease == Amount(100)
    answer(purse, too_much)
    assert purse.committed == Amount(100)


def test_a_purse_that_may_get_more_says_what_it_needs_and_refuses_nobody():
    purse = purse_of(Amount(10), 2, final=False)
    for number, least in enumerate([50, 30]):
        grant = answer(purse, Attempt(number, 1, 1).ask(Amount(least), Amount(100)))
        assert not grant.lease and Amount(10**9).fits(grant.ceiling)
    assert (purse.standing().needed, purse.standing().wanted) == (Amount(30), Amount(200))
    purse.fund(Funding(2, Amount(20), final=True))
    purse.fund(Funding(1, Amount(500), final=False))
    assert purse.standing().needed is None and purse.standing().funds == Amount(20)


def test_ten_thousand_waiting_holders_fit_a_payload():
    dice = random.Random(0)

    def amount():
        return Amount(dice.randrange(10**9), dice.random())

    holders = {n: Holder(8, 9999, amount(), amount(), (amount(), amount())) for n in range(10_000)}
    contents = Contents(Funding(0, amount(), False), amount(), holders)
    assert len(zlib.compress(msgpack.encode(contents), 1)) < PAYLOAD_BYTES / 2
