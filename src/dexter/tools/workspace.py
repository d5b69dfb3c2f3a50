"""The paths that the file tools are given."""

from pathlib import Path
from typing import Any

from dexter.guard.effects import Reads
from dexter.system.machine import LOCAL, Machine
from dexter.tools import disk


def resolve(cwd: Path, given: str, may_be_new: bool = False, machine: Machine = LOCAL) -> Path:
    """`disk.spelled`, as a look-up."""
    return machine.ask(disk.spelled, cwd, given, may_be_new)


def reads_path(args: Any, cwd: Path, machine: Machine = LOCAL) -> list[Reads]:
    """The effects of a tool that reads what its `path` names."""
    return [Reads(resolve(cwd, args.path or ".", machine=machine))]
