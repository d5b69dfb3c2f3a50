"""Carrying an attempt's wants from its ledger to the run's purse, and the answers back."""

import asyncio
import time
from functools import lru_cache

from dexter.guard.lease import LeasedLedger, Want
from dexter.swarm.cluster.handle import Run
from dexter.swarm.cluster.messages import Job

AHEAD = 1.25
"""It asks for this many times what it needs. So leases grow, and most requests need no ask."""
IDLE_SECONDS = 3
"""After this long with no request, as during a long command, the unused part is given back."""
_LOOK_SECONDS, _SLOWEST_LOOK_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.25, 2.0
_QUIET_LOOKS = 50

shared_handle = lru_cache(64)(Run)
"""One for all of this worker's attempts at a run, so that their asks travel together."""


async def keep_lease(ledger: LeasedLedger, run: Run, job: Job) -> None:
    """Until it is cancelled. It returns only if the lease has been revoked."""
    pause, busy, told = _LOOK_SECONDS, time.monotonic(), True
    answered = busy
    while True:
        await asyncio.sleep(pause)
        want = ledger.want()
        if want or ledger.is_spending:
            busy, told = time.monotonic(), False
        if not want and (told or time.monotonic() - busy < IDLE_SECONDS):
            quiet = time.monotonic() - answered  # the longer a lease has lasted, the less hurry
            pause = min(max(quiet / _QUIET_LOOKS, _LOOK_SECONDS), _SLOWEST_LOOK_SECONDS)
            continue
        kept, told = ledger.give_back(), not want
        asked = Want(want.least, want.most * AHEAD) if want else Want(kept, kept)
        grant = await run.lease(
            job, spent=ledger.charged() & kept, kept=kept, least=asked.least, most=asked.most
        )
        if grant.revoked:
            return
        answered = time.monotonic()
        met = asked.least.fits(grant.lease)
        if want and (met or grant.ceiling != ledger.ceiling):
            ledger.grant(grant.lease, grant.ceiling, short=met and not want.most.fits(grant.lease))
        refused = not met and asked.least.fits(grant.ceiling)
        pause = min(4 * pause, _LONGEST_PAUSE_SECONDS) if refused else _LOOK_SECONDS
