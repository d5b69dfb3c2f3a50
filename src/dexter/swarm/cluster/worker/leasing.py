"""Carrying an attempt's wants from its ledger to the run's purse, and the answers back."""

import asyncio
import time

from dexter.guard.lease import LeasedLedger, Want
from dexter.swarm.cluster.handle import Run
from dexter.swarm.cluster.messages import Job

AHEAD = 1.25
"""It asks for this many times what it needs. So leases grow, and most requests need no ask."""
IDLE_SECONDS = 3
"""After this long with no request, as during a long command, the unused part is given back."""
_LOOK_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 2.0


async def keep_lease(ledger: LeasedLedger, run: Run, job: Job) -> None:
    """Until it is cancelled. It returns only if the lease has been revoked."""
    pause, busy, told = _LOOK_SECONDS, time.monotonic(), True
    while True:
        await asyncio.sleep(pause)
        want = ledger.want()
        if want or ledger.is_spending:
            busy, told = time.monotonic(), False
        if not want and (told or time.monotonic() - busy < IDLE_SECONDS):
            pause = _LOOK_SECONDS
            continue
        kept, told = ledger.give_back(), True
        asked = Want(want.least, want.most * AHEAD) if want else Want(kept, kept)
        grant = await run.lease(
            job, spent=ledger.charged() & kept, kept=kept, least=asked.least, most=asked.most
        )
        if grant.revoked:
            return
        met = asked.least.fits(grant.lease)
        if want and (met or grant.ceiling != ledger.ceiling):
            ledger.grant(grant.lease, grant.ceiling, short=met and not want.most.fits(grant.lease))
        refused = not met and asked.least.fits(grant.ceiling)
        pause = min(4 * pause, _LONGEST_PAUSE_SECONDS) if refused else _LOOK_SECONDS
