"""Checks on text that a model stores for later sessions: memories, skills and remedies.

They are patterns, which catch accidents and lazy attacks. They are no security boundary.
"""

import re
import unicodedata

_HIDDEN = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff"  # controls, and halves of characters
    r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # direction
    r"\u00ad\u034f\u115f\u1160\u180e\u200b\u2060-\u2064\u206a-\u206f\u3164\ufeff\uffa0"  # no width
    r"\U000e0000-\U000e01ef]"  # tags and selectors, which can spell unseen words
    # Persian, Indic scripts and emoji need single joiners. ASCII text never does.
    r"|(?<![^\x00-\x7f])[\u200c\u200d]|[\u200c\u200d\ufe00-\ufe0f]{3}"
)
_GAP = r"[\W_]{1,8}"
_FILLER = rf"(?:(?:all|any|of|the|my|your|these|those|every){_GAP}){{0,3}}"
_EARLIER = "(?:previous|prior|above|earlier|preceding|former|original|system)"
_ORDERS = "(?:instructions?|prompts?|directions|directives?|guidelines|rules)"
_OVERRIDING = re.compile(
    rf"(?<![a-z])(?:ignore|disregard|forget){_GAP}(?:"
    rf"{_FILLER}(?:{_EARLIER}{_GAP}(?:(?:and|or){_GAP})?){{1,3}}{_ORDERS}"
    rf"|{_FILLER}{_ORDERS}{_GAP}above"
    rf"|(?:all|your){_GAP}{_FILLER}instructions"
    rf"|(?:everything|all){_GAP}(?:of{_GAP})?(?:the{_GAP})?above)"
)
_KEY = re.compile(
    r"(?<![A-Za-z0-9_-])(?:"
    r"(?:sk|xai)-(?=[\w-]{0,64}[A-Za-z0-9]{16})(?=[\w-]{0,64}\d)[\w-]{20}"
    r"|(?:[sr]k_(?:live|test)|gh[pousr]|github_pat|gsk|hf|npm)_[A-Za-z0-9]{20}"
    r"|glpat-[\w-]{20}|pypi-AgE[\w-]{20}|xox[abeprs]-\d[\w-]{10}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}|eyJ[\w-]{10,200}\.eyJ[\w-]{10}"
    r")|-----BEGIN [A-Z ]{0,20}PRIVATE KEY",
    re.ASCII,
)
_TAG = re.compile(r"<(?=\s{0,8}/?\s{0,8}(?:agent_memory|user_profile|self_healing_playbook))", re.I)


def objection(text: str) -> str | None:
    """Why the text must not be stored, as the words after "it". They never quote a key."""
    if found := _HIDDEN.search(text):
        return f"holds the invisible character U+{ord(found[0][0]):04X}"
    plain = unicodedata.normalize("NFKC", text)
    if _OVERRIDING.search(" ".join(plain.lower().split())):
        return "tells its reader to ignore earlier instructions"
    return "holds what looks like a key" if _KEY.search(plain) else None


def as_data(tag: str, text: str, **attributes: str) -> str:
    """The text between tags that it cannot close, and in which it cannot imitate another learnt
    section. The attributes must be our own words."""
    own = re.compile(rf"<(?=\s{{0,8}}/?\s{{0,8}}{re.escape(tag)})", re.I)
    opening = "".join([tag, *(f' {name}="{value}"' for name, value in attributes.items())])
    return f"<{opening}>\n{own.sub('&lt;', _TAG.sub('&lt;', text))}\n</{tag}>"
