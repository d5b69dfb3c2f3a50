"""The model names that are nearest to a mistyped one."""

import re
from collections.abc import Callable, Iterable, Mapping
from difflib import SequenceMatcher
from functools import cache

_MOST = 3
_LONGEST_NAME = 200
_LEAST_LIKENESS = 0.65
_PREFERENCE = 0.1
"""How much less alike a name may be, if its provider has a key or is the one that was typed."""


def nearest(
    name: str, known: Mapping[str, Iterable[str]], has_key: Callable[[str], bool]
) -> list[str]:
    """`known` holds the ids of each provider, in order of preference."""
    typed = name.lower()[:_LONGEST_NAME].removesuffix("/")
    matcher = SequenceMatcher(b=typed)

    @cache
    def likeness(text: str) -> float:
        matcher.set_seq1(text.lower())
        return matcher.ratio() if matcher.quick_ratio() >= _LEAST_LIKENESS else 0

    scores: dict[str, float] = {}
    for owner, ids in known.items():
        bonus = _PREFERENCE * (has_key(owner) + typed.startswith(f"{owner.lower()}/"))
        spellings = {f"{owner}/{i}": _spellings(owner, i) for i in ids}
        for full, texts in ({owner: {owner}} | spellings).items():
            if (best := max(map(likeness, texts))) >= _LEAST_LIKENESS and full != typed:
                scores[full] = best + bonus
    return sorted(scores, key=lambda full: -scores[full])[:_MOST]


def _spellings(owner: str, model_id: str) -> set[str]:
    """What a user may type for it: all of its name, an end of that, or one word."""
    words = re.findall("[A-Za-z]{4,}", model_id)
    return {f"{owner}/{model_id}", model_id, model_id.rpartition("/")[2], *words}
