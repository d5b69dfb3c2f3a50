"""A cluster's client under test: killing it at a chosen step, and reading what it has booked."""

import json
import subprocess
import sys
from pathlib import Path

from dexter.testing import Reply
from tests.support.command import dexter

PAID = Reply("Done.", input_tokens=1000, output_tokens=100)
PAID_DOLLARS = 0.0045
_ALTERED = """import importlib, inspect, os, sys
from dexter.cli.entry import run_and_exit
def kill(module, kind, name, when):
    owner = getattr(importlib.import_module(f"dexter.{module}"), kind)
    real = getattr(owner, name)
    async def later(work):
        await work
        os.kill(os.getpid(), 9)
    def fatal(*args, **named):
        if when == "after" and inspect.isawaitable(work := real(*args, **named)):
            return later(work)
        os.kill(os.getpid(), 9)
    setattr(owner, name, fatal)
def constant(module, name, value):
    setattr(importlib.import_module(f"dexter.{module}"), name, value)
exec(sys.argv.pop(1))
run_and_exit(sys.argv[1:])"""


def altered(change, *arguments):
    """The real command's words, after `change`: a call of `kill` or `constant` above."""
    return [sys.executable, "-c", _ALTERED, change, *map(str, arguments)]


def run_altered(change, *arguments, stdin=""):
    argv = altered(change, *arguments)
    return subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=100)


def read_until(process, words):
    """Its stderr so far."""
    said = ""
    while words not in said:
        line = process.stderr.readline()
        assert line, said
        said += line if isinstance(line, str) else line.decode()
    return said


def only_run(agent_dir):
    (path,) = Path(agent_dir).glob("fanout/*.jsonl")
    return path.stem.rpartition("_")[2]


def tickets(agent_dir):
    """And all else that a client keeps of its runs."""
    return [path for kept in ("tickets", "runs") for path in agent_dir.glob(f"cluster/{kept}/*")]


def usage():
    return json.loads(dexter("usage", "--json").stdout)
