"""Results that are lists of lines."""

from collections.abc import Sequence

from dexter.agent.truncation import line_budget
from dexter.system.text import byte_length


def listing(lines: Sequence[str], max_bytes: int, more: bool, empty: str) -> str:
    """As many lines as fit, and a note if there are others."""
    shown = []
    for line in lines[: line_budget(max_bytes)]:
        if (max_bytes := max_bytes - byte_length(line) - 1) < 0:
            break
        shown.append(line)
    if len(shown) < len(lines):
        shown.append("[More were left out for their size; ask for less.]")
    elif more:
        shown.append("[There may be more; raise limit or ask for less.]")
    return "\n".join(shown) or empty
