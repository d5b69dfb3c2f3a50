"""Regular expressions that are compiled at their first use.

Compiling those of the modules that every start imports took a twentieth of it, and few are used.
"""

import re
from typing import cast


class _Lazy:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> object:
        setattr(self, name, found := getattr(re.compile(self.pattern, self._flags), name))
        return found


def lazy(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Use it through its methods only."""
    return cast(re.Pattern[str], _Lazy(pattern, flags))
