"""Why an attempt or a check did not pass."""

import hashlib
import re
from typing import Annotated

from msgspec import Meta, Struct

from dexter.system.text import one_line, well_formed

Signature = Annotated[str, Meta(pattern=r"^[0-9a-f]{12}\Z")]
_REASON_CHARS = 600
# What differs between two runs that fail in the same way.
_NOISE = re.compile(
    r"\d+(?:\.\d+)? ?m?s\b|0x[0-9a-f]+|/tmp/\S+|\d+:\d\d:\d\d(?:[.,]\d+)?|\bpid.?\d+"
)


class Failure(Struct, frozen=True):
    cause: str
    """A sentence without its full stop."""
    detail: str = ""
    """Such as the end of a command's output."""

    @property
    def reason(self) -> str:
        """Fit for a commit's message."""
        return one_line(well_formed(self.cause), _REASON_CHARS)

    @property
    def signature(self) -> str:
        steady = _NOISE.sub("", f"{self.cause}\n{self.detail}")
        return hashlib.sha256(steady.encode(errors="replace")).hexdigest()[:12]
