"""One run: a sliding window of task workflows, and the purse that they lease from.

Tasks outlive the history that started them, so they report by signal, and are audited in case one
ends without a word.
"""

import asyncio
import itertools
import zlib
from datetime import timedelta

from msgspec import Struct, msgpack
from msgspec.structs import replace
from temporalio import exceptions, workflow
from temporalio.common import RetryPolicy

from dexter.guard.lease import Amount
from dexter.swarm.cluster import messages
from dexter.swarm.cluster.messages import Ask, Ending, Funding, Grant, Halt, Job, Plan, Standing
from dexter.swarm.cluster.workflows.purse import Contents, Purse
from dexter.swarm.cluster.workflows.task import cancelled, to_the_end

HISTORY_EVENTS = 2000
"""Then it continues as new. Temporal warns at 10,240, and allows 2,000 updates or children."""
STEP_TASKS = 50
"""How many it starts, stops or audits in one workflow task, which must take under two seconds."""
STOPPING_TASKS = 500
"""How many may be on their way out at once, so that their signals do not flood the history."""
AUDIT_SECONDS = 10
GRACE_SECONDS = 10
"""For a client to be heard again, in case it was the server that was away."""
TASK_STEP_TIMEOUT = timedelta(seconds=5)
"""How long a dead worker can hold up a task's workflow."""


class Position(Struct):
    """What one history hands to the next."""

    purse: Contents
    began: float
    heard: float = 0
    """When the client last spoke, in seconds since the run began."""
    opened: int = 0
    halt: Halt | None = None
    stopped: int = 0
    """The tasks below this number have been told to stop."""
    audited: int = 0
    audit_at: float = 0


@workflow.defn(name=messages.RUN_WORKFLOW, failure_exception_types=[Exception])
class RunWorkflow:
    @workflow.init
    def __init__(self, plan: Plan, carried: bytes) -> None:
        if carried:
            self._at = msgpack.decode(zlib.decompress(carried), type=Position)
        else:
            final = not (plan.tethered or plan.funded_later)
            funding = Funding(0, plan.funds or Amount(), final)
            self._at = Position(Contents(funding), workflow.info().workflow_start_time.timestamp())
        self._plan, self._purse = plan, Purse(self._at.purse)
        self._open = self._purse.holders
        self._inherited = self._at.opened
        """Of a task below this number, Temporal will not say that it has ended."""
        self._suspects: list[int] = []
        self._grace: float | None = None
        self._published: Standing | None = None
        self._news = False

    @workflow.run
    async def run(self, plan: Plan, carried: bytes) -> None:
        if not await to_the_end(self._steer()):
            state = zlib.compress(msgpack.encode(self._at), 1)
            workflow.continue_as_new(args=[plan, state], memo={messages.STANDING: self._standing()})

    @workflow.signal(name=messages.ENDED)
    def ended(self, ending: Ending) -> None:
        if self._purse.settle(ending) and ending.outcome.exhausted:
            self._at.halt = self._at.halt or "cap"
        self._news = True

    @workflow.signal(name=messages.TETHER)
    def tether(self, seconds: float) -> None:
        """It carries its time, since it may have waited long for a worker."""
        self._at.heard, self._news = max(self._at.heard, seconds), True

    @workflow.signal(name=messages.FUND)
    def fund(self, funding: Funding) -> None:
        self._purse.fund(funding)
        self._news = True

    @workflow.update(name=messages.FUND)
    def refund(self, funding: Funding) -> Amount:
        self.fund(funding)
        return self._at.purse.funding.total

    @workflow.update(name=messages.LEASE)
    def lease(self, asks: list[Ask]) -> list[Grant]:
        grants, self._news = [], True
        for ask in asks:
            grant, holder = self._purse.weigh(ask, frozen=self._frozen())
            if holder:
                self._purse.put(ask.number, holder)
            grants.append(grant)
        return grants

    @lease.validator
    def _changes_something(self, asks: list[Ask]) -> None:
        """Any other answer goes as a rejection, which leaves nothing in the history."""
        weighed = [self._purse.weigh(ask, frozen=self._frozen()) for ask in asks]
        if not any(holder for _, holder in weighed):
            grants = [grant for grant, _ in weighed]
            raise exceptions.ApplicationError("Unchanged", grants, type=messages.LEASE)

    @workflow.query(name=messages.PRESENT)
    def present(self) -> bool:
        return True

    async def _steer(self) -> bool:
        """True when the run is over, and False when its history is long enough."""
        at, step = self._at, set[asyncio.Task[None]]()
        alarm: tuple[float, asyncio.Task[None]] | None = None
        while True:
            self._news = False
            self._heed()
            if (standing := self._standing()) != self._published:
                workflow.upsert_memo({messages.STANDING: standing})
                self._published = standing
            if not (step := {task for task in step if not task.done()}):
                if not self._open and (at.halt or at.opened >= self._plan.count):
                    return True
                if workflow.info().get_current_history_length() >= HISTORY_EVENTS:
                    return False
                step = self._step()
            due = self._next_due()
            if due and (not alarm or alarm[1].done() or due < alarm[0]):
                alarm = due, asyncio.create_task(workflow.sleep(due - workflow.time() + 0.001))
                alarm[1].add_done_callback(self._wake)
            await workflow.wait_condition(
                lambda: self._news or (cancelled() and not self._stopping)
            )

    def _step(self) -> set[asyncio.Task[None]]:
        at, plan, work = self._at, self._plan, []
        if self._stopping:
            oldest = itertools.islice(self._open, STOPPING_TASKS)
            for number in [n for n in oldest if n >= at.stopped][:STEP_TASKS]:
                work.append(self._cancel(number))
                at.stopped = number + 1
        elif not at.halt:
            room = min(plan.concurrency - len(self._open), plan.count - at.opened, STEP_TASKS)
            for _ in range(room):
                self._purse.open(at.opened)
                work.append(self._start(at.opened))
                at.opened += 1
        if doubtful := self._doubtful():
            work.append(self._audit(doubtful))
        tasks = set(map(asyncio.create_task, work))
        for task in tasks:
            task.add_done_callback(self._wake)
        return tasks

    def _doubtful(self) -> list[int]:
        """Those that failed, and in turn those that an earlier history started."""
        at = self._at
        numbers, self._suspects = self._suspects[:STEP_TASKS], self._suspects[STEP_TASKS:]
        if self._inherits and workflow.time() >= at.audit_at:
            turn = [n for n in self._open if at.audited <= n < self._inherited][:STEP_TASKS]
            at.audited = turn[-1] + 1 if len(turn) == STEP_TASKS else 0
            at.audit_at = workflow.time() + AUDIT_SECONDS
            numbers += turn
        return numbers

    async def _start(self, number: int) -> None:
        shipment = self._plan.shipment
        try:
            child = await workflow.start_child_workflow(
                messages.TASK_WORKFLOW,
                Job(shipment, number, 1, leased=self._plan.funds is not None),
                id=messages.task_id(shipment.run, number),
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                task_timeout=TASK_STEP_TIMEOUT,
            )
        except exceptions.TemporalError:
            self._inherited = max(self._inherited, number + 1)
            return

        def closed(_: object) -> None:
            if child.exception() and number in self._open:
                self._suspects.append(number)
                self._wake()

        child.add_done_callback(closed)

    async def _cancel(self, number: int) -> None:
        name = messages.task_id(self._plan.shipment.run, number)
        try:
            await workflow.get_external_workflow_handle(name).cancel()
        except exceptions.TemporalError:
            self._suspects += [number] * (number in self._open)

    async def _audit(self, numbers: list[int]) -> None:
        """A local activity, since attempts that wait for a lease may fill every worker."""
        try:
            await workflow.execute_local_activity(
                messages.AUDIT_ACTIVITY,
                args=[self._plan.shipment.run, numbers],
                start_to_close_timeout=timedelta(seconds=AUDIT_SECONDS / 2),
                retry_policy=RetryPolicy(maximum_attempts=1),
            )
        except exceptions.TemporalError:
            self._inherited = self._at.opened

    def _heed(self) -> None:
        at, now = self._at, workflow.time()
        if self._stopping:
            return
        self._grace = (self._grace or now + GRACE_SECONDS) if now >= self._tether_end else None
        if cancelled():
            at.halt = "stopped"
        elif now >= self._time_end:
            at.halt = "time"
        elif self._grace and now >= self._grace:
            at.halt = "untethered"

    def _frozen(self) -> bool:
        late = workflow.time() >= min(self._time_end, self._tether_end)
        return self._stopping or late or cancelled()

    def _standing(self) -> Standing:
        until = min(self._time_end, self._tether_end)
        money = Standing() if self._plan.funds is None else self._purse.standing()
        return replace(money, halt=self._at.halt, until=until if until < float("inf") else None)

    def _next_due(self) -> float | None:
        times = [] if self._stopping else [self._time_end, self._grace or self._tether_end]
        times += [self._at.audit_at] * self._inherits
        return min((time for time in times if workflow.time() < time < float("inf")), default=None)

    def _wake(self, _: object = None) -> None:
        self._news = True

    @property
    def _stopping(self) -> bool:
        return self._at.halt not in (None, "cap")

    @property
    def _inherits(self) -> bool:
        return next(iter(self._open), self._inherited) < self._inherited

    @property
    def _time_end(self) -> float:
        seconds = self._plan.seconds
        return float("inf") if seconds is None else self._at.began + seconds

    @property
    def _tether_end(self) -> float:
        end = self._at.began + self._at.heard + messages.TETHER_SECONDS
        return end if self._plan.tethered else float("inf")
