"""The server and the git remote that `--cluster` and `--via` name."""

from contextlib import closing, suppress
from pathlib import Path

from msgspec import Struct
from temporalio.client import Client

from dexter.guard.settings import SandboxSettings
from dexter.runtime.options import Cluster
from dexter.swarm.cluster.client import tickets
from dexter.swarm.cluster.connection import connect
from dexter.swarm.cluster.handle import Run
from dexter.swarm.cluster.transfer.courier import Courier
from dexter.system.errors import DexterError


class Gateway(Struct, frozen=True):
    client: Client
    address: str
    via: str
    """It means the same in any directory or worktree of the repository."""
    url: str
    """Without credentials."""

    @classmethod
    async def open(cls, cluster: Cluster, cwd: Path) -> "Gateway":
        """Raises `InputError`."""
        url = (await Courier.at(cwd, cluster.via)).url
        via = url if url.startswith("/") else cluster.via
        return cls(await connect(cluster.address), cluster.address, via, url)

    @property
    def storable(self) -> Cluster:
        return Cluster(self.address, self.url if "://" in self.via else self.via)

    async def courier(self, cwd: Path, sandbox: SandboxSettings | None) -> Courier:
        return await Courier.at(cwd, self.via, sandbox)

    async def sweep(self, courier: Courier) -> None:
        """Remove what killed clients have left. A run on another server stops by itself."""
        for ticket in tickets.strays(self.url):
            with closing(ticket), suppress(DexterError):
                if ticket.facts.address == self.address:
                    await Run(self.client, ticket.run).stop()
                await courier.remove(ticket.run)
                ticket.discard()
