"""The socket, which exists from a session's first command on."""

import asyncio
import os
import socket
from contextlib import ExitStack, suppress

from dexter.runtime.nesting import Address
from dexter.runtime.session import Session
from dexter.swarm.nesting_mark import marked
from dexter.system import watcher
from dexter.system.files import PRIVATE_FILE

_BACKLOG = 1024


class Listener:
    def __init__(self, session: Session) -> None:
        self._session = session
        # Not in TMPDIR or the agent folder: a socket's path holds only about 100 bytes.
        self.address = Address(f"/tmp/dexter-{os.urandom(6).hex()}.sock", os.urandom(16).hex())
        self._serving: set[asyncio.Task[None]] = set()
        self._socket = socket.socket(socket.AF_UNIX)
        self._mark = ExitStack()
        self._mark.enter_context(marked())
        watcher.add_file(self.address.socket)
        with suppress(OSError):  # commands must still run; a `dexter` among them will say why not
            self._socket.bind(self.address.socket)
            os.chmod(self.address.socket, PRIVATE_FILE)
            self._socket.listen(_BACKLOG)
            self._socket.setblocking(False)
            asyncio.get_running_loop().add_reader(self._socket, self._accept)

    async def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._socket)
        self._socket.close()
        with suppress(OSError):
            os.unlink(self.address.socket)
        watcher.drop_file(self.address.socket)
        self._mark.close()
        for task in self._serving:
            task.cancel()
        if self._serving:
            await asyncio.wait(self._serving)

    def _accept(self) -> None:
        from dexter.swarm.handoff.server import serve

        with suppress(BlockingIOError, ConnectionError):
            link = self._socket.accept()[0]
            task = asyncio.create_task(serve(link, self.address.token, self._session))
            self._serving.add(task)
            task.add_done_callback(self._serving.discard)
