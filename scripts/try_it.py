"""`make try`: a model writes a small program with the real `dexter -p`, and this script checks it.

It uses the model that Dexter would choose by itself, else the starter model.
"""

import asyncio
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dexter import DexterError, Options, open_session
from dexter.system import processes
from dexter.system.text import printable

PROGRAM = "fizzbuzz.py"
TASK = (
    f"Write a Python script {PROGRAM} that prints FizzBuzz for 1 to 15. Then run it with bash: "
    f"python3 {PROGRAM}"
)
EXPECTED = "1 2 fizz 4 buzz fizz 7 8 fizz buzz 11 fizz 13 14 fizzbuzz"
CAPS = ("--max-turns", "8", "--max-tokens", "50k", "--max-time", "15m")
PROGRAM_SECONDS = 20
_MAX_OUTPUT_BYTES = 4096


def main() -> int:
    with _model() as model:
        folder = Path(tempfile.mkdtemp(prefix="dexter-try-"))
        _say(f"Working in {folder} with {model}. A local model on a CPU takes a minute or more.")
        flags = ("--model", model, "--no-session", "--no-context-files", *CAPS)
        code = _dexter(*flags, "-p", TASK, cwd=folder)
    if code:
        _say(f"Dexter did not finish (exit code {code}).")
    if fault := _fault(folder / PROGRAM):
        _say(f"\nIt did not work: {fault}.")
        return 1
    _say(f"\nIt worked: {model} wrote {folder / PROGRAM}, and its output is right.")
    return 0


@contextmanager
def _model() -> Iterator[str]:
    if model := asyncio.run(_default_model()):
        yield model
        return
    _say("No key is set and no local server runs, so the starter model will do the task.")
    if code := _dexter("local", "start", "starter"):
        sys.exit(code)
    try:
        yield "local/starter"
    finally:
        _dexter("local", "stop")


async def _default_model() -> str | None:
    options = Options(save=False, context_files=False)
    try:
        async with open_session(options) as session:
            return session.model
    except DexterError as error:
        if "dexter local start" in str(error):  # a download would cure no other complaint
            return None
        sys.exit(f"dexter: {error}")


def _dexter(*arguments: str, cwd: Path | None = None) -> int:
    """In a session of its own, so that on Ctrl-C it gets one signal and time to clear up."""
    _say(f"\n$ dexter {shlex.join(arguments)}")
    command = [sys.executable, "-m", "dexter", *arguments]
    with subprocess.Popen(
        command, cwd=cwd, stdin=subprocess.DEVNULL, start_new_session=True
    ) as run:
        try:
            return run.wait()
        finally:
            run.terminate()


def _fault(program: Path) -> str | None:
    """Show the program, run it without any key, and say what is wrong with it."""
    if not program.is_file():
        return f"the model wrote no {program.name}"
    _say(f"\n$ cat {program.name}\n{program.read_text(errors='replace').rstrip()}")
    command, env = processes.program([sys.executable, program.name]), {"PATH": os.defpath}
    done = asyncio.run(
        processes.run(command, program.parent, env, PROGRAM_SECONDS, _MAX_OUTPUT_BYTES)
    )
    _say(f"\n$ python3 {program.name}\n{done.output.rstrip()}")
    if done.code is None:
        return "the program ran or printed for too long"
    if done.code:
        return f"the program ended with exit code {done.code}"
    if " ".join(re.findall(r"\w+", done.output.lower())) != EXPECTED:
        return "the program did not print FizzBuzz for 1 to 15"
    return None


def _say(text: str) -> None:
    print(printable(text), flush=True)


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    sys.exit(main())
