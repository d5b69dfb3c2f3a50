"""Which tests failed, from a JUnit XML report."""

import re
from pathlib import Path
from xml.etree import ElementTree

from msgspec import Struct

from dexter.system.text import well_formed

MAX_REPORT_BYTES = 64 * 1024 * 1024
_FLAG = re.compile(r"""--junit-?xml[= ]+(?:"([^"]+)"|'([^']+)'|([^\s;&|]+))""")


class Tally(Struct, frozen=True):
    passed: int
    failing: tuple[str, ...]


def report_named_in(command: str) -> str | None:
    """By pytest's flag."""
    found = _FLAG.search(command)
    return found[found.lastindex or 0] if found else None


def read_report(path: Path) -> Tally | None:
    """None if there is none, or it cannot be read."""
    if not path.is_file() or path.stat().st_size > MAX_REPORT_BYTES:
        return None
    passed, failing = 0, set()
    try:
        for case in ElementTree.parse(path).iter("testcase"):
            kinds = {child.tag for child in case}
            if kinds & {"failure", "error"}:
                name = "::".join(filter(None, (case.get("classname"), case.get("name"))))
                failing.add(well_formed(name))
            elif "skipped" not in kinds:
                passed += 1
    except (ElementTree.ParseError, ValueError, LookupError):
        return None
    return Tally(passed, tuple(sorted(failing)))
