"""A key as it is written: a literal, a text with `$VARIABLES`, or a `!command`."""

import re
from collections.abc import Mapping

from dexter.system.patterns import lazy

SECRET_NAME = lazy("auth|key|token|secret", re.IGNORECASE)
"""Of a header or a variable that may hold a key."""
_REFERENCE = lazy(r"\$(?:([$!])|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)


def expand(source: str, env: Mapping[str, str]) -> str:
    """Fill in `$NAME`, `${NAME}` or a bare name. Raises KeyError for an unset or blank variable."""

    def value_of(found: re.Match[str]) -> str:
        name = found[2] or found[3]
        if value := found[1] or env.get(name, "").strip():
            return value
        raise KeyError(name)

    if source.startswith("!"):
        return source
    return env.get(source, "").strip() or _REFERENCE.sub(value_of, source).strip()


def variables_in(source: str) -> set[str]:
    """What could be a variable's name."""
    if source.startswith("!"):
        return set()
    return {
        source,
        *(found[2] or found[3] for found in _REFERENCE.finditer(source) if not found[1]),
    }


def without_variables(source: str) -> str:
    return _REFERENCE.sub(lambda found: found[1] or "", source)
