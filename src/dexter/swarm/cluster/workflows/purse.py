"""A run's budget: what is charged, and who has leased the rest.

Leases and charges together never pass the funds. Sums are kept as it goes, since a workflow may
have 10,000 holders and little time for each step.
"""

from msgspec import Struct
from msgspec.structs import replace

from dexter.guard.lease import Amount
from dexter.swarm.cluster.messages import Ask, Ending, Funding, Grant, Standing

_NOTHING = Amount()
_NO_CEILING = Amount.cap(None, None)
_DRIFT = Amount(cost=1e-9)
"""More than the running sums can be off. A ceiling is lower by this, so that it can be reached."""


class Holder(Struct, frozen=True, array_like=True, omit_defaults=True):
    """The present attempt at an open task."""

    attempt: int = 1
    serial: int = 0
    lease: Amount = _NOTHING
    spent: Amount = _NOTHING
    lacking: tuple[Amount, Amount] | None = None
    """The least and the most that it waits for, beyond its lease."""


class Contents(Struct):
    funding: Funding
    charged: Amount = _NOTHING
    """For the attempts that are over."""
    holders: dict[int, Holder] = {}


class Purse:
    def __init__(self, contents: Contents) -> None:
        self.contents, self.holders = contents, contents.holders
        self._leased = sum((holder.lease for holder in self.holders.values()), _NOTHING)
        self._spent = sum((holder.spent for holder in self.holders.values()), _NOTHING)
        self._lacking = {n: h.lacking for n, h in self.holders.items() if h.lacking}

    @property
    def committed(self) -> Amount:
        return self.contents.charged + self._leased

    def standing(self) -> Standing:
        funding, committed = self.contents.funding, self.committed
        spent = self.contents.charged + self._spent
        standing = Standing(funds=funding.total, charged=committed, spent=spent)
        if funding.final or not self._lacking:
            return standing
        leasts, mosts = zip(*self._lacking.values(), strict=True)
        needed = committed + min(leasts, key=lambda least: (least.tokens, least.cost))
        return replace(standing, needed=needed, wanted=sum(mosts, committed))

    def open(self, number: int) -> None:
        self.holders[number] = Holder()

    def fund(self, funding: Funding) -> None:
        """What has been leased cannot be taken back."""
        if funding.serial > self.contents.funding.serial:
            self.contents.funding = replace(funding, total=funding.total | self.committed)

    def weigh(self, ask: Ask, *, frozen: bool) -> tuple[Grant, Holder | None]:
        """The answer, and the holder to `put` if that changes. A `frozen` purse only takes back."""
        holder = self.holders.get(ask.number)
        if holder is None or holder.attempt != ask.attempt:
            return Grant(ask.number, _NOTHING, _NOTHING, revoked=True), None
        funding = self.contents.funding
        gone = self.contents.charged + self._spent - holder.spent
        ceiling = (funding.total - gone - _DRIFT) | _NOTHING if funding.final else _NO_CEILING
        if ask.serial <= holder.serial:
            return Grant(ask.number, holder.lease, ceiling | holder.lease), None
        free, kept = funding.total - (self.committed - holder.lease), ask.kept & holder.lease
        lease, lacking = kept, None
        if not frozen and ask.least.fits(free):
            lease = (ask.most | ask.least) & free | kept
        elif not funding.final:
            lacking = (ask.least - kept) | _NOTHING, (ask.most - kept) | _NOTHING
        new = replace(holder, lease=lease, spent=ask.spent & lease, lacking=lacking)
        # A grant is always recorded, or a late copy of an earlier ask could take it back.
        same = new == holder and lease == kept and not ask.least.fits(lease)
        grant = Grant(ask.number, lease, ceiling | lease)
        return grant, None if same else replace(new, serial=ask.serial)

    def put(self, number: int, holder: Holder) -> None:
        old, self.holders[number] = self.holders[number], holder
        self._leased += holder.lease - old.lease
        self._spent += holder.spent - old.spent
        self._lacking.pop(number, None)
        if holder.lacking:
            self._lacking[number] = holder.lacking

    def settle(self, ending: Ending) -> bool:
        """Charge an attempt. False if that has been done."""
        number = ending.outcome.number
        holder = self.holders.get(number)
        if holder is None or ending.attempt < holder.attempt:
            return False
        self.contents.charged += ending.outcome.charged if ending.reported else holder.lease
        self.put(number, Holder(ending.attempt + 1))
        if ending.last:
            del self.holders[number]
        return True
