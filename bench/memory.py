"""The memory of a process and all that it started."""

import subprocess
from collections.abc import Iterable
from pathlib import Path


def family(*roots: int) -> dict[int, int]:
    """Those processes and all below them, each with the kilobytes of its resident set."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
    rows = [tuple(map(int, line.split())) for line in listing.splitlines()]
    found = set(roots)
    while children := {pid for pid, parent, _ in rows if parent in found} - found:
        found |= children
    return {pid: kilobytes for pid, _, kilobytes in rows if pid in found}


def tree_megabytes(root: int) -> float:
    """Resident sets, added up. Shared pages count once for each process that maps them."""
    return sum(family(root).values()) / 1024


def proportional_megabytes(processes: Iterable[int]) -> float:
    """PSS, on Linux: a shared page is divided among the processes that map it."""
    return sum(_megabytes(pid, "smaps_rollup", "Pss:") for pid in processes)


def resident_peak_megabytes(pid: int) -> float:
    return _megabytes(pid, "status", "VmHWM:")


def _megabytes(pid: int, file: str, label: str) -> float:
    words = Path(f"/proc/{pid}/{file}").read_text().split()
    return int(words[words.index(label) + 1]) / 1024
