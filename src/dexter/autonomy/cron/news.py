"""What a job's run puts in the repository's status log, for `dexter keepalive status`."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dexter.autonomy.cron import purse
from dexter.autonomy.cron.attempts import CapReached
from dexter.autonomy.cron.jobs import Jobs
from dexter.autonomy.pause import how_it_stopped
from dexter.autonomy.status_log import Event, StatusLog
from dexter.system.errors import DexterError, InputError


class News:
    def __init__(self, status_log: StatusLog, jobs: Jobs, id: str) -> None:
        self._status_log, self._jobs, self._id = status_log, jobs, id
        self._before = self._now = purse.total(jobs.get(id).charged)

    def note(self, event: Event, text: str) -> None:
        """With the spend since this session took the run up. A purse knows no unknown price."""
        with suppress(InputError):  # the job may have been removed
            self._now = purse.total(self._jobs.get(self._id).charged)
        cost, tokens = self._now.cost - self._before.cost, self._now.tokens - self._before.tokens
        self._status_log.note(
            event, text, f"job {self._id}", cost or (None if tokens else 0), tokens
        )

    @contextmanager
    def of_any_stop(self) -> Iterator[None]:
        try:
            yield
        except (DexterError, asyncio.CancelledError) as error:
            status, reason = how_it_stopped(error)
            other: Event = "paused" if status == "paused" else "ended"
            self.note("capped" if isinstance(error, CapReached) else other, reason)
            raise
