"""How a heal's record changes with what happens, and what of a session may be stored in it."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from dexter.extensions.learning.changes import Change, Edit
from dexter.extensions.learning.detector import Failed, Healed
from dexter.extensions.learning.playbook import MAX_FIELD_CHARS, WITHHELD
from dexter.extensions.learning.store import Heal
from dexter.guard.learnt import objection
from dexter.guard.masking import Mask
from dexter.system.text import one_line

MAX_TOUCHED = 10
UNPROVED_RANK = 0.5
_QUOTED_CHARS = 100
_CREDENTIAL = re.compile(
    r"""(?i)((?:password|passwd|secret|token|api[_-]?key|authorization)[\w-]{0,30}['"]? ?[=:] ?"""
    r"""(?:bearer |basic )?|--(?:password|token) )(?:"[^"]*+"|'[^']*+'|\S+)"""
    r"|(://[^\s/:@]{0,80}:)[^\s/@]+(?=@)"
)


def storable(text: str, mask: Mask, limit: int = MAX_FIELD_CHARS) -> str:
    """Masked before it is cut, so that no half of a secret is left."""
    line = one_line(_CREDENTIAL.sub(r"\1\2***", mask(text)[: 8 * limit]), 2 * limit)
    return WITHHELD if objection(line) else one_line(line, limit)


def unproved(event: Failed | Healed, mask: Mask) -> Heal:
    command, error = storable(event.command, mask), storable(event.symptom.error, mask)
    return Heal(command, error, rank=UNPROVED_RANK)


def after_heal(known: Heal | None, event: Healed, mask: Mask) -> Heal:
    touched = _touched(event.changes, mask)
    if known and known.failed and not set(touched) & set(known.touched):
        known = None  # the old remedy has failed, and another has taken its place
    heal = known or unproved(event, mask)
    words = dict.fromkeys(_in_words(change, mask) for change in event.changes)
    return replace(
        heal,
        change=one_line("; ".join(words), MAX_FIELD_CHARS),
        touched=touched,
        worked=heal.worked + 1,
        rank=heal.rank * bool(heal.worked) + 1,
    )


def after_miss(known: Heal | None) -> Heal | None:
    return known and replace(known, failed=known.failed + 1, rank=known.rank / 2)


def was_tried(heal: Heal, changes: Sequence[Change], mask: Mask) -> bool:
    """A remedy is not blamed for changes elsewhere."""
    touched = set(_touched(changes, mask))
    return bool(touched & set(heal.touched) if heal.touched else touched)


def _touched(changes: Sequence[Change], mask: Mask) -> tuple[str, ...]:
    names = (change.path if isinstance(change, Edit) else change.command for change in changes)
    return tuple(dict.fromkeys(storable(name, mask) for name in names))[:MAX_TOUCHED]


def _in_words(change: Change, mask: Mask) -> str:
    if not isinstance(change, Edit) or (change.command and "\n" not in change.command):
        return f"ran `{storable(change.command, mask, 2 * _QUOTED_CHARS)}`"
    path = storable(change.path, mask)
    if change.old is None or change.new is None:
        return f"{'created' if change.old is None else 'deleted'} {path}"
    old = set(mask(change.old).splitlines())
    added = [line for line in mask(change.new).splitlines() if line.strip() and line not in old]
    if len(added) != 1 or "\0" in change.new or re.search(r"(?i)env|secret|cred|(?:^|/)\.", path):
        return f"edited {path}"
    return f"edited {path} to `{storable(added[0], mask, _QUOTED_CHARS)}`"
