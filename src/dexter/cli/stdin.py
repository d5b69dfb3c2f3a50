"""Text that is piped in."""

import os
import select
import sys

from dexter.frontends.stdio import tell
from dexter.system.files import as_text, within_limit

FIRST_BYTE_SECONDS = 3
MAX_STDIN_BYTES = 16 * 1024 * 1024


def piped_text(required: bool) -> str:
    """Unless it is `required`, a silent pipe is given up on: a parent may have left it open."""
    if sys.stdin is None or (os.isatty(0) and not required):
        return ""
    if not required and not select.select([0], [], [], FIRST_BYTE_SECONDS)[0]:
        tell(
            f"warning: Nothing came on stdin in {FIRST_BYTE_SECONDS} s, so it is ignored; add `-` "
            "to wait for it, or `</dev/null` to skip the wait."
        )
        return ""
    data = within_limit(sys.stdin.buffer.read(MAX_STDIN_BYTES + 1), MAX_STDIN_BYTES, "Stdin")
    return as_text(data, "Stdin").rstrip().lstrip("\n")
