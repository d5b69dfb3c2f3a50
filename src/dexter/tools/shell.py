"""The commands that a session has started."""

import asyncio
import shlex
import signal
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from dexter.agent.tool import ToolError
from dexter.guard.masking import Masker
from dexter.guard.secrets import Secrets
from dexter.system import processes
from dexter.system.machine import LOCAL, Machine
from dexter.tools import launch
from dexter.tools.capture import Capture

if TYPE_CHECKING:
    from dexter.guard.sandbox import Sandbox

MAX_OUTPUT_BYTES = 256 * 1024 * 1024
MAX_JOBS = 64
_MAX_ARGUMENT_BYTES = 100 * 1024  # Linux refuses a single argument above 128 KiB


class Job:
    """One command and its output."""

    def __init__(
        self,
        machine: Machine,
        command: processes.Command,
        cwd: Path,
        env: Mapping[str, str],
        masker: Masker,
    ) -> None:
        self.output = Capture(masker, elsewhere=bool(machine.host))
        self.stopped_because: str | None = None
        self.on_output: Callable[[], None] | None = None
        self.process = machine.start(command, cwd, env, self._feed)

    def stop(self, reason: str) -> None:
        self.stopped_because = self.stopped_because or reason
        self.process.stop()

    @property
    def running(self) -> bool:
        return self.process.alive

    def report(self, max_bytes: int) -> str:
        """The output since the last report, and then how the command itself ended."""
        running = self.running
        text = self.output.take(max_bytes, final=not running)
        return text + "\n" * (text[-1:] not in ("", "\n")) + f"[{self._ending(running)}]"

    def _ending(self, running: bool) -> str:
        code = self.process.returncode
        if self.process.lost:
            what = (
                "The command may have run, and is not sent again"
                if code is None
                else f"The command had exited with {code}"
            )
            return f"{self.process.lost} {what}. The next call reconnects."
        if self.stopped_because:
            return f"stopped: {self.stopped_because}" + "; it has not ended yet" * running
        if code is None:
            return "still running"
        if code < 0:
            return f"killed by signal {-code} ({signal.strsignal(-code)})"
        return f"exit code {code}" + (", children still running" if running else "")

    def _feed(self, data: bytes) -> None:
        if self.output.total_bytes < MAX_OUTPUT_BYTES:
            self.output.feed(data)
            if self.on_output:
                self.on_output()
        else:
            self.stop(f"it printed more than {MAX_OUTPUT_BYTES >> 20} MB")


def require_no_nul(command: str) -> None:
    if "\0" in command:
        raise ToolError("The command holds a NUL character. Write it as $'\\0' or use printf.")


class Shell:
    def __init__(
        self,
        cwd: Path,
        environment: Callable[[], Mapping[str, str]],
        sandbox: "Sandbox | None",
        secrets: Secrets,
        path: str | None = None,
        prefix: str = "",
        machine: Machine = LOCAL,
        variables: Callable[[], Mapping[str, str]] | None = None,
    ) -> None:
        """`cwd` is on `machine`. `environment` is that of programs on this one."""
        self.cwd, self.environment, self.machine = cwd, environment, machine
        self.variables = variables or environment
        """The environment of commands, which another machine needs one of its own for."""
        self.sandbox, self.secrets = sandbox, secrets
        self._wanted, self._prefix = path, prefix
        self._path = ""
        self._live: set[Job] = set()
        self._named: dict[str, Job] = {}

    async def start(
        self, command: str, *, confined: bool = True, variables: Mapping[str, str] | None = None
    ) -> tuple[Job, str]:
        """The running job, and a note for the model if it did not start as it should."""
        require_no_nul(command)
        if sum(job in self._live and job.running for job in self._named.values()) >= MAX_JOBS:
            raise ToolError(f"{MAX_JOBS} jobs are running; stop one with kill_shell.")
        env = {**self.variables(), **(variables or {})}
        source = f"{self._prefix}\n{command}" if self._prefix else command
        long = source.encode() if len(source.encode()) > _MAX_ARGUMENT_BYTES else None
        cwd, self._path, script, note = await self.machine.call(
            launch.prepare, self.cwd, self._path, self._wanted, env.get("PATH"), long
        )
        started = processes.script(
            self._path, f". {shlex.quote(str(script))}" if script else source
        )
        started = self.confine(started) if confined else started
        job = Job(self.machine, started, cwd, env, self.secrets.masker())
        self._live.add(job)

        def forget(_: object) -> None:
            self._live.discard(job)
            job.output.close()
            if script:
                self.machine.discard(script)

        job.process.gone.add_done_callback(forget)
        return job, note

    def confine(self, command: processes.Command) -> processes.Command:
        return self.sandbox.confine(command) if self.sandbox else command

    def name(self, job: Job) -> str:
        """Give a job an id, by which later calls reach it."""
        id = f"job{len(self._named) + 1}"
        self._named[id] = job
        return id

    def named(self, id: str) -> Job:
        if id not in self._named:
            known = ", ".join(self._named) or "none; jobs end with the run that started them"
            raise ToolError(f"There is no job {id!r}. Jobs: {known}.")
        return self._named[id]

    async def close(self) -> None:
        """End everything that is still running."""
        await asyncio.gather(*(job.process.end() for job in self._live))
