"""The pipe to one pane. The pane runs `cat`, so it closes when we do, however we end."""

import os
import select
from contextlib import suppress

from dexter.system import watcher
from dexter.system.files import PRIVATE_FILE

# The viewer must never wait for ever. So Ctrl+S cannot stop it, and it opens the pipe for writing
# too, in case we are already gone.
_VIEWER = 'stty -ixon -echo; exec 3<>"$0" <"$0" 3>&-; rm -f "$0"; exec cat'
_PIECE_CHARS = select.PIPE_BUF // 4
"""So much is written whole or not at all, which keeps characters and codes in one piece."""


class Feed:
    def __init__(self) -> None:
        # Not in TMPDIR or the agent folder, whose names a shell or tmux might act on.
        self._path = f"/tmp/dexter-{os.urandom(8).hex()}.pane"
        self.viewer = "/bin/sh", "-c", _VIEWER, self._path
        self._reader = self._writer = -1
        watcher.add_file(self._path)
        try:
            os.mkfifo(self._path, PRIVATE_FILE)
            # Our own reader lets text wait in the pipe until the viewer has it open.
            self._reader = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
            self._writer = os.open(self._path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            self.close()
            raise

    def write(self, *texts: str) -> None:
        """What a stalled pane has no room for is lost. A closed one raises `BrokenPipeError`."""
        if self._reader >= 0 and not os.path.exists(self._path):
            os.close(self._reader)
            self._reader = -1
        with suppress(BlockingIOError):
            for text in texts:
                for at in range(0, len(text), _PIECE_CHARS):
                    os.write(self._writer, text[at : at + _PIECE_CHARS].encode())

    def close(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
        watcher.drop_file(self._path)
        for fd in (self._reader, self._writer):
            if fd >= 0:
                os.close(fd)
        self._reader = self._writer = -1
