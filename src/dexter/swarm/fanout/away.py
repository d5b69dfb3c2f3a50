"""A sitting whose tasks run on a cluster. It first takes in what an earlier one left there."""

import time
from contextlib import suppress

from msgspec.structs import replace

from dexter.runtime.options import Cluster
from dexter.swarm.batch import Batch, Row
from dexter.swarm.cluster.client import tickets
from dexter.swarm.cluster.client.gateway import Gateway
from dexter.swarm.cluster.client.portability import require_portable, rights_of
from dexter.swarm.cluster.client.runner import ClusterRunner, folder_of
from dexter.swarm.cluster.connection import Gone
from dexter.swarm.cluster.handle import Run
from dexter.swarm.fanout.run import Here, Warn
from dexter.swarm.fanout.saved import SavedRun
from dexter.system.errors import InputError
from dexter.system.forks import Forks

WINDOW = 256
"""Tasks in the queue or at work, unless `--concurrency` says otherwise."""


class Away(Here):
    def __init__(
        self, saved: SavedRun, cluster: Cluster, forks: Forks, warn: Warn, tell: Warn
    ) -> None:
        require_portable(saved.options)
        super().__init__(saved, forks, warn)
        self._cluster, self._tell, self._earlier = cluster, tell, tickets.of(saved.id)
        self._gateway: Gateway | None = None

    async def run(self, batch: Batch) -> None:
        if not self._gateway:
            return
        rights, began = rights_of(self._saved.options, self.settings), time.monotonic()
        runner = ClusterRunner(
            self._gateway, self._ledger, self._tell, rights=rights, owner=self._saved.id
        )
        try:
            for ticket in self._earlier:
                await runner.attach(batch, ticket)
            batch.seconds_used += time.monotonic() - began
            await runner.run(batch)
        finally:
            await runner.close()

    async def _make_way(self, rows: list[Row]) -> int:
        saved = self._saved
        if self._earlier or not all(row.result for row in rows):
            self._gateway = gateway = await Gateway.open(self._cluster, folder_of(rows))
            saved.options = replace(saved.options, _cluster=gateway.storable)
            for ticket in (ticket for ticket in self._earlier if ticket.facts.shipment):
                facts = ticket.facts
                if (facts.address, facts.url) != (gateway.address, gateway.url):
                    raise InputError(
                        f"The run {saved.id} may still be under way; resume it with "
                        f"--cluster {facts.address} --via {facts.url}."
                    )
                with suppress(Gone):
                    ended = await Run(gateway.client, ticket.run).ended_at() or time.time()
                    seconds = facts.seconds_used + ended - facts.began / 1000
                    saved.seconds = max(saved.seconds, seconds)
        return saved.concurrency or WINDOW
