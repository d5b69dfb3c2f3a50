"""A ledger whose caps other machines share spends only what it has leased."""

import random
from contextlib import ExitStack

import pytest

from dexter import LimitReached, Limits, Spend
from dexter.ai.model import Model, Price
from dexter.guard import ledger as ledgers
from dexter.guard.lease import Amount, LeasedLedger
from dexter.guard.ledger import Ledger
from dexter.swarm.lanes.meter import Meter

MODEL = Model(id="m", provider="p", api="", base_url="", cost=Price(input=3, output=15))
CAPS = [Limits(max_cost=2), Limits(max_tokens=150_000), Limits(max_cost=1.5, max_tokens=200_000)]


@pytest.fixture
def closing(monkeypatch):
    monkeypatch.setattr(ledgers, "_WAIT_SECONDS", 0)  # so that `step` needs no event loop
    monkeypatch.setattr("os.fsync", lambda fd: None)
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def attempt(tmp_path, closing):
    """A function that gives a keeper's ledger, and those of some agents below it."""

    def start(caps, agents=1):
        top = LeasedLedger.empty(tmp_path / f"{random.random()}.jsonl", caps, "project")
        books = (top.hand_over(top.open_account(Limits()), delegated=False) for _ in range(agents))
        made = [top, *map(Ledger, books)]
        for ledger in made:
            closing.callback(ledger.close)
        return made

    return start


def step(waiting):
    """What the coroutine returns, or None if it has to wait."""
    try:
        waiting.send(None)
    except StopIteration as end:
        return end.value


def whole(caps):
    return Amount.cap(caps.max_tokens, caps.max_cost)


def locally(caps, tmp_path, closing, *request):
    closing.callback((ledger := Ledger.at(tmp_path / "local.jsonl", caps, tmp_path)).close)
    return step(ledger.reserve(MODEL, "turn", *request))


@pytest.mark.parametrize("caps", CAPS)
def test_a_request_waits_for_its_lease_and_gets_the_output_of_a_local_run(
    attempt, caps, tmp_path, closing
):
    top, agent = attempt(caps)
    top.grant(Amount(10_000, 0.1), whole(caps))
    request = agent.reserve(MODEL, "turn", 1000, 64_000)
    assert step(request) is None
    top.grant(top.want().most, whole(caps))
    assert step(request).output == locally(caps, tmp_path, closing, 1000, 64_000).output
    assert top.want() is None


def test_a_request_takes_less_only_when_its_own_want_was_cut_short(attempt):
    top, agent = attempt(caps := Limits(max_tokens=500_000))
    top.grant(Amount(8000), whole(caps))
    first = agent.reserve(MODEL, "turn", 1000, 64_000)
    step(first)
    top.give_back()
    top.grant(Amount(9000), whole(caps), short=True)
    agent.settle(held := step(first), Spend(1, 10, 10))
    assert held.output == 8000
    assert step(agent.reserve(MODEL, "turn", 1000, 64_000)) is None


@pytest.mark.parametrize(
    ("caps", "flag"), [(CAPS[0], "--max-cost 2"), (CAPS[1], "--max-tokens 150000")]
)
def test_a_final_no_names_the_cap_of_the_run(attempt, caps, flag):
    top, agent = attempt(caps)
    step(request := agent.reserve(MODEL, "turn", 1000, 64_000))
    top.grant(Amount(), Amount(1100, 0.004))
    with pytest.raises(LimitReached) as stop:
        step(request)
    assert str(stop.value) == f"The next request could pass {flag} (up to 1,000 tokens of input)"


def test_what_is_given_back_cannot_be_reserved_but_a_request_under_way_keeps_its_part(attempt):
    top, agent = attempt(caps := Limits(max_tokens=500_000))
    top.grant(Amount(100_000, 10), whole(caps))
    step(agent.reserve(MODEL, "turn", 1000, 2000))
    assert top.give_back().tokens == 3000
    assert step(agent.reserve(MODEL, "turn", 1, 1)) is None


def test_warming_uses_only_what_is_leased_and_asks_for_nothing(attempt):
    top, agent = attempt(caps := Limits(max_cost=100))
    assert agent.reserve_warming(MODEL, 1000, 1, False, "") is None
    assert top.want() is None
    top.grant(Amount(0, 1), whole(caps))
    assert agent.reserve_warming(MODEL, 1000, 1, False, "")


def test_a_lane_starts_with_dollars_that_are_leased_and_stops_when_they_are_gone(attempt):
    top, agent = attempt(caps := Limits(max_cost=8))
    meter = Meter(agent, "claude/default", 0, None)
    with ExitStack() as running:
        assert step(allowance := meter.allowance(running)) is None
        top.grant(top.want().most, whole(caps))
        assert step(allowance) == pytest.approx(4, abs=0.001)
        assert top.give_back().cost == pytest.approx(4, abs=0.001)
        meter.total(Spend(1, 10, 10), 4.5)
        with pytest.raises(LimitReached, match="The run reached --max-cost 8"):
            meter.check()
    assert top.charged(left=True).cost == 4.5


def test_a_lane_asks_for_a_bounded_part_of_a_vast_cap(attempt):
    top, agent = attempt(Limits(max_cost=10**15))
    step(Meter(agent, "claude/default", 0, None).allowance(ExitStack()))
    assert top.want().most.cost == pytest.approx(20)


@pytest.mark.sampled(6)
@pytest.mark.parametrize("seed", range(300))
def test_agents_of_several_attempts_keep_to_their_leases_and_use_up_the_cap(attempt, seed):
    chance = random.Random(seed)
    caps = chance.choice(CAPS)
    trees = [attempt(caps, chance.randint(1, 3)) for _ in range(chance.randint(1, 4))]
    tops = [tree[0] for tree in trees]
    agents = {agent: None for tree in trees for agent in tree[1:]}
    units = whole(caps) & Amount(*(0 if n else 10**15 for n in (caps.max_tokens, caps.max_cost)))

    def keep(top):
        want, others = top.want(), [other for other in tops if other is not top]
        free = whole(caps) - sum((other.lease for other in others), Amount())
        ceiling = whole(caps) - sum((other.charged() for other in others), Amount())
        if want and want.least.fits(free):
            top.grant(want.most & free | top.lease, ceiling, short=not want.most.fits(free))
        elif want or chance.random() < 0.3:
            top.grant(top.give_back(), ceiling)

    def act(agent, state):
        if state is None:
            return agent.reserve(MODEL, "turn", chance.randint(1, 9000), chance.randint(1, 64_000))
        if hasattr(state, "send"):
            return step(state) or state
        used = chance.randint(0, state.input), chance.randint(0, state.output // 4)
        broken = (state.input, state.output) if chance.random() < 0.1 else None
        agent.settle(state, Spend(1, *used, known_cost=state.cost(*used)), broken)
        return None

    for _ in range(20_000):
        if not agents:
            break
        if (one := chance.choice([*tops, *agents])) in tops:
            keep(one)
        else:
            try:
                agents[one] = act(one, agents[one])
            except LimitReached:
                del agents[one]
        for top in tops:
            assert top.charged(left=True).fits(top.lease | units)
        assert sum((top.lease for top in tops), Amount()).fits(whole(caps))
    assert not agents
    left = whole(caps) - sum((top.charged() for top in tops), Amount())
    assert not Amount(9256, 9000 * 3e-6 + 256 * 15e-6).fits(left)
