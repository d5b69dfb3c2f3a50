"""Names that every provider accepts, for servers and tools that may be called anything."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable

PREFIX = "mcp__"
MAX_NAME_CHARS = 64
_MAX_SERVER_CHARS = 30


def safe_name(server: str) -> str:
    """As it appears in the names of its tools and of its log."""
    plain = re.sub("_+", "_", _plain(server)).strip("_")
    fits = 0 < len(plain) <= _MAX_SERVER_CHARS
    return plain if fits else _marked(plain, server, _MAX_SERVER_CHARS)


def prefix_of(server: str) -> str:
    """No server's prefix starts with another's, so a rule for one never covers two."""
    return f"{PREFIX}{safe_name(server)}__"


def full_names(prefix: str, names: Iterable[str]) -> dict[str, str]:
    """Ours for each of the server's. They differ in more than case, which rules ignore."""
    plain = {name: prefix + _plain(name) for name in names}
    uses = Counter(full.lower() for full in plain.values())
    exact = Counter(full.lower() for name, full in plain.items() if full == prefix + name)

    def keeps(name: str, full: str) -> bool:
        rivals = exact if full == prefix + name else uses
        return len(full) <= MAX_NAME_CHARS and rivals[full.lower()] == 1

    return {
        name: full if keeps(name, full) else _marked(full, name, MAX_NAME_CHARS)
        for name, full in plain.items()
    }


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _marked(plain: str, original: str, most: int) -> str:
    mark = f"-{zlib.crc32(original.encode(errors='replace')):08x}"
    return plain[: most - len(mark)] + mark
