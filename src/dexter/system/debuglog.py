"""The debug log, where tracebacks go so that the user sees one sentence."""

import os
import traceback
from contextlib import suppress

from dexter.system.clock import iso_now
from dexter.system.files import open_private
from dexter.system.paths import Place
from dexter.system.redaction import redacted
from dexter.system.text import one_line

MAX_LOG_BYTES = 2 * 1024 * 1024


def record(error: BaseException) -> str:
    """Log the traceback and return a short description of the error."""
    with suppress(OSError):
        fd = open_private(Place.DEBUG_LOG.path, os.O_WRONLY | os.O_APPEND)
        with open(fd, "a", encoding="utf-8", errors="replace") as log:
            if os.fstat(fd).st_size > MAX_LOG_BYTES:
                log.truncate(0)
            log.write(f"{iso_now()}\n{redacted(''.join(traceback.format_exception(error)))}\n")
    return one_line(redacted(f"{type(error).__name__}: {error}"), 500)
