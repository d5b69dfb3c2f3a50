"""From a question to the words that are looked up, and what each counts for.

`related.txt` has the form of `tool_search`'s list, which is used too. Each of its words is part of
a symbol's name in at least three of some 650 Python and JavaScript packages.
"""

from pathlib import Path

from msgspec import Struct

from dexter.agent.tool import ToolError
from dexter.extensions.kit.trove.words import WORD, spaced
from dexter.extensions.tool_search.ranking import EMPTY_WORDS, VAGUE_WORDS, related

MAX_TERMS = 32
_RELATED = Path(__file__).with_name("related.txt")
_RELATED_SHARE = 0.6
_VAGUE_SHARE = 0.3
_FILLERS = frozenset(
    WORD.findall(
        "actually although among another anything around because being between both come comes "
        "during either else ever exactly few given happen happens however instead itself might "
        "often other rather really several since such though through unless until whether within "
        "without"
    )
)


class Term(Struct, frozen=True):
    word: str
    weight: float
    shares: dict[str, float]
    """The word and those related to it, each with the part of its score that counts."""


def terms_of(question: str) -> list[Term]:
    words = spaced(question).lower().split()
    if not words:
        raise ToolError("The question has no word. Ask in words, or leave it out for a map.")
    telling = [word for word in words if word not in EMPTY_WORDS] or words
    return [_term(word) for word in list(dict.fromkeys(telling))[:MAX_TERMS]]


def _term(word: str) -> Term:
    others = sorted(related(word) | related(word, _RELATED))
    weight = _VAGUE_SHARE if word in VAGUE_WORDS or word in _FILLERS else 1
    return Term(word, weight, dict.fromkeys(others, _RELATED_SHARE) | {word: 1})
