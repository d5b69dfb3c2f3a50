"""Raising the limit on open files to what many tasks at once need."""

import resource

from dexter.system.errors import InputError

_SPARE_DESCRIPTORS = 64
_DESCRIPTORS_A_TASK = 2
"""One for the child at work, and one for the last, which may still be shutting down."""


def allow_open_files(at_once: int) -> None:
    needed = _SPARE_DESCRIPTORS + _DESCRIPTORS_A_TASK * at_once
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < needed:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
        except (ValueError, OSError):
            raise InputError(
                f"{at_once} tasks at once need {needed} open files, which is more than this "
                "process may have; lower --concurrency, or raise `ulimit -Hn`."
            ) from None
