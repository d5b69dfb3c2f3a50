"""The memory of a process and all that it started."""

import subprocess


def tree_megabytes(root: int) -> float:
    """Resident sets, added up. Shared pages count once for each process that maps them."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
    rows = [tuple(map(int, line.split())) for line in listing.splitlines()]
    family = {root}
    while children := {pid for pid, parent, _ in rows if parent in family} - family:
        family |= children
    return sum(kilobytes for pid, _, kilobytes in rows if pid in family) / 1024
