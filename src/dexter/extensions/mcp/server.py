"""One server: what is known of it, and starting it when that is needed."""

import asyncio
import importlib
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from dexter.extensions.mcp import listing
from dexter.extensions.mcp.entry import OAUTH_VALUES, Entry
from dexter.extensions.mcp.host import Host, ServerFault
from dexter.extensions.mcp.names import prefix_of
from dexter.extensions.mcp.timeouts import Timeouts
from dexter.runtime.mcp_servers import Declared
from dexter.system import processes
from dexter.system.errors import InputError
from dexter.system.paths import Place
from dexter.system.text import one_line

if TYPE_CHECKING:
    from mcp import Client

    from dexter.extensions.mcp.connection import Connection

T = TypeVar("T")
SEARCH_WAIT_SECONDS = 20
"""A search goes on without a server that is still starting after this."""
RETRY_SECONDS = 300
"""Until then searches leave a failed server alone, unless it wants a login and one has changed."""
_VALUE_SECONDS = 30


class Server:
    def __init__(self, name: str, declared: Declared, entry: Entry, host: Host) -> None:
        self.name, self.prefix, self.entry = one_line(name), prefix_of(name), entry
        self._declared, self._host, self._timeouts = declared, host, Timeouts(entry.timeout)
        self._file = listing.cache_file(name, entry, declared.file)
        self.listing = listing.read(self._file)
        self.failure = ""
        self._failed_at = 0.0
        self._logins_then: int | None = None
        """Their stamp at the failure, if a login may cure it."""
        self._connection: Connection | None = None
        self._work: asyncio.Task[Connection] | None = None
        self._awaited_until = 0.0
        self._warned: set[str] = set()

    @property
    def running(self) -> bool:
        return self._connection is not None and self._connection.alive

    async def listed(self) -> listing.Listing | None:
        """From the cache if that will do. Troubles become warnings."""
        changed = self._connection and self.running and self._connection.changed
        if (changed or not (self.listing and self.listing.fresh)) and not self._failed_lately():
            work = self._started()
            await asyncio.wait([work], timeout=max(0, self._awaited_until - time.monotonic()))
            while self._timeouts.questions and not work.done():
                await asyncio.wait([work], timeout=SEARCH_WAIT_SECONDS)
            if not work.done():
                self._warn(f"The MCP server {self.name} is still starting; /mcp shows its state.")
            elif self.failure:
                self._warn(self.failure)
        return self.listing

    async def ready(self) -> "Connection":
        """Running, and `listing` is what it offers now. Raises `ServerFault`."""
        await asyncio.wait([work := self._started()])
        if work.cancelled():
            raise ServerFault(f"The MCP server {self.name} was stopped.")
        return work.result()

    async def ask(self, send: Callable[["Client", Callable[[], None]], Awaitable[T]]) -> T:
        """A request is sent twice only if the server has said that it did not run."""
        connection = await self.ready()
        from dexter.extensions.mcp.connection import Expired

        with suppress(Expired):
            return await connection.ask(send)
        return await (await self.ready()).ask(send)

    async def log_in(self) -> None:
        if self.entry.command or self.entry.has_token:
            raise InputError(f"{self.name} gets its token from its entry, so it has no login.")
        await self.stop()
        if self.entry.oauth.grant_type == "authorization_code":
            await (await self._new_connection()).log_in()
        await self.ready()

    async def log_out(self) -> None:
        await self.stop()
        if self.entry.url:
            await (await self._new_connection()).log_out()
        self.listing = None
        self._file.unlink(missing_ok=True)

    async def stop(self) -> None:
        if self._work:
            self._work.cancel()
            await asyncio.wait([self._work])
        if self._connection:
            await self._connection.close()
        self._connection, self.failure = None, ""

    def _started(self) -> "asyncio.Task[Connection]":
        if self._work is None or self._work.done():
            self._work = asyncio.create_task(self._start_and_list())
            self._work.add_done_callback(lambda work: work.cancelled() or work.exception())
            self._awaited_until = time.monotonic() + SEARCH_WAIT_SECONDS
        return self._work

    async def _start_and_list(self) -> "Connection":
        try:
            connection = await self._connected()
            from dexter.extensions.mcp.connection import Expired

            try:
                await self._relist(connection)
            except Expired:
                await self._relist(connection := await self._connected())
        except ServerFault as fault:
            self.failure, self._failed_at = str(fault), time.monotonic()
            self._logins_then = _logins_stamp() if fault.wants_login else None
            raise
        self.failure = ""
        return connection

    async def _connected(self) -> "Connection":
        if self._connection and self._connection.alive:
            return self._connection
        if self._connection:
            await self._connection.close()
        connection = self._connection = await self._new_connection()
        await connection.open()
        return connection

    async def _relist(self, connection: "Connection") -> None:
        from dexter.extensions.mcp.discovery import discover

        if not connection.changed and self.listing and self.listing.fresh:
            return
        connection.changed = False
        try:
            self.listing = await connection.ask(lambda client, renew: discover(client))
        except ServerFault:
            connection.changed = True
            raise
        listing.write(self._file, self.listing)
        for note in self.listing.left_out:
            self._warn(f"Part of the MCP server {self.name} is left out. {note}")

    async def _new_connection(self) -> "Connection":
        # The SDK takes about a second to import, during which the terminal must go on.
        await asyncio.to_thread(importlib.import_module, f"{__package__}.connection")
        from dexter.extensions.mcp.connection import Connection

        entry = await self._with_values() if self._declared.file else self.entry
        for value in entry.credentials():  # servers quote them in errors, and in their logs
            self._host.secrets.learn(value, "mcp-credential")
        return Connection(self.name, entry, self._host, self._timeouts)

    async def _with_values(self) -> Entry:
        entry = self.entry
        oauth = {name: await self._value(name, getattr(entry.oauth, name)) for name in OAUTH_VALUES}
        return replace(
            entry,
            env={name: await self._value(name, text) for name, text in entry.env.items()},
            headers={name: await self._value(name, text) for name, text in entry.headers.items()},
            oauth=replace(entry.oauth, **oauth),
        )

    async def _value(self, name: str, text: str) -> str:
        """`!COMMAND` stands for that command's output, and `!!` for a leading `!`."""
        if not text.startswith("!") or text.startswith("!!"):
            return text.removeprefix("!")
        host = self._host
        command = processes.program(["/bin/sh", "-c", text[1:]], keep_stderr=False)
        command = host.confine(command) if self._declared.of_project else command
        done = await processes.run(command, host.cwd, host.environment(), _VALUE_SECONDS)
        if done.code != 0 or not done.output.strip():
            raise ServerFault(
                f"The command for {one_line(name)} of the MCP server {self.name} gave no value; "
                "run it to see why."
            )
        return done.output.strip()

    def _failed_lately(self) -> bool:
        recent = self.failure and time.monotonic() - self._failed_at < RETRY_SECONDS
        return bool(recent) and self._logins_then in (None, _logins_stamp())

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._host.warn(message)


def _logins_stamp() -> int:
    """It changes with each write to the store, whose journal comes and goes in this folder."""
    with suppress(OSError):
        return Place.MCP_LOGINS.path.stat().st_mtime_ns
    return 0
