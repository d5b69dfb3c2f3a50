"""Starting Node, and hearing what each extension offers. It blocks, as `setup` does, since flags
must be known before the command line is parsed."""

import json
import os
import selectors
import shutil
import socket
import time
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from dexter.system import jsontext, processes
from dexter.system.errors import DexterError
from dexter.system.files import PRIVATE_FOLDER
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place, pi_dir
from dexter.system.text import one_line, printable

OLDEST_NODE = (22, 19)
"""pi's own minimum. From here on Node can also run TypeScript without pi."""
LOAD_SECONDS = 30
"""For each extension."""
MAX_PRINTED_BYTES = 64 * 1024
POLL_SECONDS = 0.5
_READ_BYTES = 256 * 1024
_PI = "@earendil-works/pi-coding-agent"


class OfferedTool(Struct, frozen=True, rename="camel"):
    name: str
    description: str
    parameters: JsonObject
    listed: bool
    read_only: bool


class Named(Struct, frozen=True):
    """A command or a flag."""

    name: str
    description: str = ""
    default: bool | str = False


class Offer(Struct, frozen=True):
    """What an extension has registered, or else why it did not load."""

    fault: str | None = None
    tools: tuple[OfferedTool, ...] = ()
    commands: tuple[Named, ...] = ()
    flags: tuple[Named, ...] = ()
    events: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    listens: bool = False
    """To other extensions."""


class Node:
    """Raises `DexterError` if there is no Node that can serve."""

    def __init__(
        self,
        paths: Sequence[str],
        events: Collection[str],
        cwd: Path,
        environment: Mapping[str, str],
        tell: Callable[[str], None],
    ) -> None:
        self.cwd, self._tell = cwd, tell
        self._room, self._received = MAX_PRINTED_BYTES, b""
        remedy = "install Node.js {}.{} or later".format(*OLDEST_NODE)
        if not (program := shutil.which("node", path=environment.get("PATH"))):
            raise DexterError(f"node is not on the PATH; {remedy}")
        self.requests, requests = socket.socketpair()
        self.questions, questions = socket.socketpair()
        cache = Place.CACHE.path / "pi"
        with suppress(OSError):  # Node does without
            cache.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        with requests, questions:
            fds = {"requests": requests.fileno(), "questions": questions.fileno()}
            setup = {"paths": paths, "events": list(events), "oldest": OLDEST_NODE, **fds}
            setup |= {"pi": _installed_pi(program), "piFolder": pi_dir(), "cache": cache}
            script = str(Path(__file__).with_name("js") / "start.cjs")
            argv = [program, "--no-warnings", script, json.dumps(setup, default=os.fspath)]
            # There pi's library, and any `pi` that an extension starts, finds no keys.
            keyless = {**environment, "PI_CODING_AGENT_DIR": str(cache / "agent")}
            command = processes.program(argv)
            self.process = processes.Resident(command, cwd, keyless, list(fds.values()))
        os.set_blocking(self.process.output, False)
        self.close = weakref.finalize(self, _end, self.process, self.requests, self.questions)
        try:
            version = self._report()
        except DexterError:
            raise DexterError(f"{program} does not start; {remedy}") from None
        if tuple(map(int, version.split(".")[:2])) < OLDEST_NODE:
            self.close()
            raise DexterError(f"{program} is version {version}; {remedy}")

    @property
    def running(self) -> bool:
        return self.close.alive and self.process.returncode is None

    def next_offer(self) -> Offer:
        try:
            return msgspec.convert(jsontext.scrub(self._report()), Offer)
        except (DexterError, msgspec.ValidationError) as error:
            return Offer(one_line(str(error)))

    def pass_on_output(self) -> bool:
        """Says whether more can come."""
        try:
            data = os.read(self.process.output, _READ_BYTES)
        except BlockingIOError:
            return True
        if self._room > 0:
            if text := printable(data[: self._room].decode(errors="replace")).strip():
                self._tell(text)
            self._room -= len(data)
            if self._room <= 0:
                self._tell("pi's extensions have printed too much; the rest is not shown.")
        return bool(data)

    def _report(self) -> Any:
        """If none comes, the process is ended."""
        deadline = time.monotonic() + LOAD_SECONDS
        with selectors.DefaultSelector() as waiting:
            waiting.register(self.questions, selectors.EVENT_READ)
            waiting.register(self.process.output, selectors.EVENT_READ)
            while b"\n" not in self._received:
                ended = not self.running
                ready = [key.fileobj for key, _ in waiting.select(POLL_SECONDS * (not ended))]
                if self.process.output in ready and not self.pass_on_output():
                    waiting.unregister(self.process.output)
                if self.questions in ready:
                    self._received += (data := self.questions.recv(_READ_BYTES))
                    if not data:
                        waiting.unregister(self.questions)
                elif ended or time.monotonic() > deadline:
                    self.close()
                    raise DexterError("it ended Node" if ended else f"it took {LOAD_SECONDS} s")
        line, _, self._received = self._received.partition(b"\n")
        return json.loads(line)


def _installed_pi(node: str) -> Path | None:
    """The package behind the `pi` command, else the one among Node's global packages."""
    command = shutil.which("pi")
    beside = Path(node).resolve().parent.parent / "lib" / "node_modules" / _PI
    folders = [*(Path(command).resolve().parents if command else ()), beside]
    return next(
        (f for f in folders if (f / "dist/core/extensions/virtual-modules.js").exists()), None
    )


def _end(process: processes.Resident, *sockets: socket.socket) -> None:
    process.kill()
    for one in sockets:
        one.close()
