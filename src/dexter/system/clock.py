"""The two forms of time that our files hold."""

import time
from datetime import UTC, datetime


def epoch_ms() -> int:
    return time.time_ns() // 1_000_000


def iso_now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def file_stamp(iso: str) -> str:
    """An ISO time in the form that file names take."""
    return iso.replace(":", "-").replace(".", "-")
