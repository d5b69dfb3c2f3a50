"""Which files bear on a question, and which passages of them.

Whole files are ranked first, and the best are looked at piece by piece. Then the best pieces pass
some of their score to the files that define what they name: docs, tests and callers often have
the words of a question where the code has not.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import TypeVar

from msgspec import Struct

from dexter.extensions.kit.trove.index import Index, Passage
from dexter.extensions.kit.trove.kinds import Kind, kind_of
from dexter.extensions.kit.trove.terms import Term, terms_of
from dexter.extensions.kit.trove.words import IDENTIFIER, is_compound

Key = TypeVar("Key")
_CANDIDATES = 60
_PASSAGE_SHARES = (1, 0.25, 0.25)
"""Of a file's best passages."""
_REFERRERS = 40
_MAX_DEFINERS = 3
"""A name that more files define points to none of them."""
_REFERENCE_SHARE = 0.4
_NAMED_SCORE = 2.0
_ASIDE_SHARE = 0.5
"""For a file that is not the project's source, unless the question asks for its kind."""
_ASKS_FOR = {
    Kind.TEST: {"test", "tests", "tested", "example", "examples", "benchmark", "benchmarks"},
    Kind.PROSE: {"docs", "documentation", "documented", "readme", "changelog", "guide"},
}


class Hit(Struct, frozen=True):
    path: str
    passages: list[Passage]
    """The best first."""


def ranked(index: Index, question: str, allows: Callable[[str], bool]) -> list[Hit]:
    terms, paths, allows = terms_of(question), index.paths(), cache(allows)
    words = {term.word for term in terms}
    wanted = {Kind.SOURCE, *(kind for kind, cues in _ASKS_FOR.items() if cues & words)}

    def share(path: str) -> float:
        return 1 if kind_of(path) in wanted else _ASIDE_SHARE

    whole = {paths[file]: score for file, score in _scores(terms, index.files_with).items()}
    named = index.definitions_of(filter(is_compound, IDENTIFIER.findall(question)))
    order = dict.fromkeys([*(one.path for one in named), *_best_first(whole)])
    found: dict[str, list[Passage]] = {p: [] for p in islice(filter(allows, order), _CANDIDATES)}
    passages = {passage.id: passage for passage in index.passages_of(found)}
    index.choose(passages)
    parts = _scores(terms, index.chosen_with)
    parts |= {one.id: _NAMED_SCORE for one in named if one.id in passages}
    best = [(passages[number], parts[number]) for number in _best_first(parts)]
    for passage, _ in best:
        found[passage.path].append(passage)
    lent = _lent(index, best[:_REFERRERS])

    def score(path: str) -> float:
        own = sum(s * parts[one.id] for s, one in zip(_PASSAGE_SHARES, found[path], strict=False))
        return (whole.get(path, 0) + own + _REFERENCE_SHARE * lent.get(path, 0)) * share(path)

    # A file that matches by its path alone is shown from its start.
    starts = {passage.path: passage for passage in reversed(passages.values())}
    return [Hit(p, found[p] or [starts[p]]) for p in sorted(starts, key=score, reverse=True)]


def _scores(
    terms: Sequence[Term], lookup: Callable[[str], Iterable[tuple[int, float]]]
) -> dict[int, float]:
    """The root makes several of the question's words worth more than one rare one."""
    total: dict[int, float] = defaultdict(float)
    lookup = cache(lookup)
    for term in terms:
        best: dict[int, float] = {}
        for word, share in term.shares.items():
            for key, score in lookup(word):
                if score * share > best.get(key, 0):
                    best[key] = score * share
        for key, score in best.items():
            total[key] += math.sqrt(score) * term.weight
    return _scaled(total)


def _lent(index: Index, referrers: Sequence[tuple[Passage, float]]) -> dict[str, float]:
    """Each divides its score among the other source files whose definitions it names."""
    names = {name for passage, _ in referrers for name in passage.references.split()}
    definers = defaultdict(set)
    for one in index.definitions_of(filter(is_compound, names)):
        if kind_of(one.path) is Kind.SOURCE:
            definers[one.defines].add(one.path)
    lent: dict[str, float] = defaultdict(float)
    for passage, score in referrers:
        each = (definers[name] for name in passage.references.split())
        files = {path for paths in each if len(paths) <= _MAX_DEFINERS for path in paths}
        for path in (others := files - {passage.path}):
            lent[path] += score / len(others)
    return _scaled(lent)


def _scaled(scores: Mapping[Key, float]) -> dict[Key, float]:
    """So that the best has 1."""
    most = max(scores.values(), default=1)
    return {key: score / most for key, score in scores.items()}


def _best_first(scores: Mapping[Key, float]) -> list[Key]:
    return sorted(scores, key=scores.__getitem__, reverse=True)
