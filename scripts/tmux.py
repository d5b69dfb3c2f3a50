"""A real tmux with one pane, on a socket of its own, for tests and screenshots."""

import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

from scripts import peers

WAIT_SECONDS = 30
_POLL_SECONDS = 0.02
_CONFIG = (
    "set -g history-limit 50000\nset -g status off\nset -g escape-time 0\nset -g set-clipboard on\n"
)
SHELL_PROMPT = "shell$"


class Tmux:
    """The pane runs bash, so that a test can see what the program leaves behind."""

    def __init__(self, cwd: Path, env: Mapping[str, str], columns: int = 80, rows: int = 24):
        self._folder = tempfile.TemporaryDirectory(prefix="tmux-")  # a socket's path must be short
        self._env = {**env, "PS1": f"{SHELL_PROMPT} ", "SHELL": "/bin/sh"}
        config = Path(self._folder.name, "config")
        config.write_text(_CONFIG)
        size = "-x", str(columns), "-y", str(rows)
        self.command("-f", str(config), "new-session", "-d", *size, "-c", str(cwd), "bash --norc")

    def __enter__(self) -> Self:
        self.wait_for(SHELL_PROMPT)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self._folder.cleanup()

    def close(self) -> None:
        """As when the user closes the window."""
        self.command("kill-server", check=False)

    def command(self, *words: str, input: bytes = b"", check: bool = True) -> str:
        argv = [str(peers.BIN / "tmux"), "-u", "-S", f"{self._folder.name}/socket", *words]
        done = subprocess.run(argv, env=self._env, input=input, capture_output=True, check=check)
        return done.stdout.decode()

    def run(self, *argv: str) -> None:
        self.send(shlex.join(argv))

    def type(self, text: str) -> None:
        self.command("send-keys", "-H", *(f"{byte:x}" for byte in text.encode()))

    def press(self, *keys: str) -> None:
        """In tmux's names, such as `Enter`, `C-o` or `M-Up`."""
        self.command("send-keys", *keys)

    def send(self, text: str) -> None:
        self.type(f"{text}\r")

    def paste(self, text: str) -> None:
        self.command("load-buffer", "-", input=text.encode())
        self.command("paste-buffer", "-p", "-d")

    def resize(self, columns: int, rows: int) -> None:
        self.command("resize-window", "-x", str(columns), "-y", str(rows))

    def record(self, path: Path) -> None:
        """From now on, copy what programs write to the pane into a file."""
        path.touch()
        self.command("pipe-pane", f"cat >> {shlex.quote(str(path))}")

    def screen(self, colours: bool = False) -> str:
        return self.command("capture-pane", "-p", *["-e", "-N"] * colours)

    def everything(self) -> str:
        """The scrollback and the screen, with the rows that the terminal wrapped joined."""
        joined = self.command("capture-pane", "-p", "-J", "-S", "-")
        return "\n".join(row.rstrip() for row in joined.split("\n")).rstrip()

    def show(self, variable: str) -> str:
        """One of tmux's format variables, such as `cursor_x`."""
        return self.command("display-message", "-p", f"#{{{variable}}}").strip()

    def wait_for(self, wanted: str | Callable[[str], object]) -> str:
        """Wait until the screen holds the text or satisfies the function, and return it."""
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            screen = self.screen()
            if wanted in screen if isinstance(wanted, str) else wanted(screen):
                return screen
            if time.monotonic() > deadline:
                raise TimeoutError(f"The screen never showed {wanted!r}:\n{screen}")
            time.sleep(_POLL_SECONDS)
