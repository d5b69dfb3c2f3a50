"""Which files bear on a question, and which passages of them.

Whole files are ranked first, and the best are looked at piece by piece. Then the best pieces pass
some of their score to the definitions that they name: docs and tests often have the words of a
question where the code has not.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import islice, pairwise
from typing import TypeVar

from msgspec import Struct

from dexter.agent.tool import ToolError
from dexter.extensions.kit.trove.index import Index, Passage
from dexter.extensions.kit.trove.kinds import Kind, kind_of
from dexter.extensions.kit.trove.words import IDENTIFIER, WORD, is_compound, spaced
from dexter.extensions.tool_search.ranking import EMPTY_WORDS

Key = TypeVar("Key")
MAX_TERMS = 32
_CANDIDATES = 60
_FILE_WEIGHTS = (8.0, 3.0, 1.0)
_TITLE_WEIGHT = 3.0
_REFERRERS = 20
_MAX_DEFINERS = 3
_REFERENCE_SHARE = 0.3
_ASIDE_SHARE = 0.6
_ASKS_FOR = {
    Kind.TEST: {"test", "tests", "tested", "example", "examples", "benchmark", "benchmarks"},
    Kind.PROSE: {"docs", "documentation", "documented", "readme", "changelog", "guide"},
}


class Hit(Struct, frozen=True):
    path: str
    passages: list[Passage]
    """The best first."""


def terms_of(question: str) -> list[str]:
    words = spaced(question).lower().split()
    if not words:
        raise ToolError("The question has no word. Ask in words, or leave it out for a map.")
    telling = [word for word in words if word not in EMPTY_WORDS] or words
    return list(dict.fromkeys(telling))[:MAX_TERMS]


def ranked(index: Index, question: str, allows: Callable[[str], bool]) -> list[Hit]:
    terms = terms_of(question)
    wanted = {Kind.SOURCE, *(kind for kind, cues in _ASKS_FOR.items() if cues & {*terms})}

    def share(path: str) -> float:
        return 1 if kind_of(path) in wanted else _ASIDE_SHARE

    whole = _summed(index.files_with(term, _FILE_WEIGHTS) for term in terms)
    paths = list(islice(filter(allows, _best_first(whole)), _CANDIDATES))
    passages = {passage.id: passage for passage in index.passages_of(paths)}
    parts = _summed(index.pieces_with(term, _TITLE_WEIGHT, passages) for term in terms)
    shown = defaultdict(list)
    for number in _best_first(parts):
        shown[passages[number].path].append(passages[number])
    total = {p: whole[p] + (parts[shown[p][0].id] if shown[p] else 0) for p in paths}

    lent: dict[int, float] = defaultdict(float)
    for number in _best_first(parts)[:_REFERRERS]:
        found = index.definitions_of(passages[number].references.split())
        definers = Counter(one.defines for one in found)
        for path in {
            o.path for o in found if definers[o.defines] <= _MAX_DEFINERS and is_compound(o.defines)
        }:
            if path != passages[number].path:
                lent[path] = max(lent[path], parts[number])
    for path in total:
        total[path] = (total[path] + _REFERENCE_SHARE * lent[path]) * share(path)
    return [Hit(path, shown[path]) for path in _best_first(total)]


def _summed(scores: Iterable[Mapping[Key, float]]) -> dict[Key, float]:
    total: dict[Key, float] = {}
    for one in scores:
        for key, score in one.items():
            total[key] = total.get(key, 0) + score
    return {
        key: score / max_
        for max_ in [max(total.values(), default=1)]
        for key, score in total.items()
    }


def _best_first(scores: Mapping[Key, float]) -> list[Key]:
    return sorted(scores, key=scores.__getitem__, reverse=True)
