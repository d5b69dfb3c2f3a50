"""Ranking names and descriptions for a query, by SQLite's BM25 over Porter's stems.

A request seldom has the words of the description that answers it, so a word also finds related
ones, for a part of the score. A line of `related.txt` holds words that mean much the same, or else
topics, a colon and the words that point to them.
"""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path

_NAME_WEIGHT = 2
_RELATED = Path(__file__).with_name("related.txt")
_RELATED_SHARE = 0.6
_PARTICLES = ("in", "on", "up", "out", "back")
_WORD = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
EMPTY_WORDS = frozenset(
    _WORD.findall(
        "a about after again all also am an and any are as at be been before but by can could did "
        "do does each for from get got had has have he her here him his how i if in into is it its "
        "just let like m me my need no not of on one only or our out over please s she should so "
        "some t than that the their them then there these they this those to too up us use ve very "
        "want was we were what when where which while who why will with would you your"
    )
)
VAGUE_WORDS = frozenset(
    _WORD.findall(
        "add app application back better big build change changed code enough every everything "
        "file files find first fix give go going good help keep keeps know last long look looks "
        "lot make many more much name names new next now old people product project put run ran "
        "runs say says see set show site someone something start support take tell thing things "
        "time took try turn user users value way week whole work worked works working write"
    )
)
"""Rare in descriptions, and so overrated by BM25, but common in any request."""
_VAGUE_SHARE = 0.4
Document = tuple[str, str]


class Index:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._names = [name.lower() for name, _ in documents]
        self._table = _table(
            "name, about", ((_spaced(name), _spaced(about)) for name, about in documents)
        )

    def ranked(self, query: str) -> list[tuple[int, float]]:
        """The places of the documents that match, with their scores, the best first."""
        total: defaultdict[int, float] = defaultdict(float)
        words = _WORD.findall(_spaced(query).lower())
        joined = (a + b for a, b in pairwise(words) if b in _PARTICLES)  # "log in" is "login"
        for word in (w for w in dict.fromkeys([*words, *joined]) if w not in EMPTY_WORDS):
            best = self._scores(word)
            for other in related(word):
                for at, score in self._scores(other).items():
                    best[at] = max(best.get(at, 0), score * _RELATED_SHARE)
            for at, score in best.items():
                total[at] += score * (_VAGUE_SHARE if word in VAGUE_WORDS else 1)
        lead = 2 * max(total.values(), default=0) or 1
        total.update({at: lead for at, n in enumerate(self._names) if n == query.strip().lower()})
        return sorted(total.items(), key=lambda item: (-item[1], item[0]))

    def _scores(self, word: str) -> dict[int, float]:
        rows = f"SELECT rowid - 1, -bm25(t, {_NAME_WEIGHT}, 1) FROM t WHERE t MATCH ?"
        return dict(self._table.execute(rows, [f'"{word}"']))


@lru_cache(maxsize=1)
def index_of(documents: tuple[Document, ...]) -> Index:
    return Index(documents)


def related(word: str, source: Path = _RELATED) -> set[str]:
    lines = _thesaurus(source).execute("SELECT topics FROM t WHERE cues MATCH ?", [f'"{word}"'])
    return {other for (line,) in lines for other in line.split()}


@cache
def _thesaurus(source: Path) -> sqlite3.Connection:
    lines = source.read_text("utf-8").splitlines()
    return _table(
        "topics, cues", ((line.partition(":")[0], line.rpartition(":")[2]) for line in lines)
    )


class _InMemory(sqlite3.Connection):
    def __del__(self) -> None:
        self.close()  # a cache drops it, and from Python 3.13 on that would be a warning


def _table(columns: str, rows: Iterable[tuple[str, ...]]) -> sqlite3.Connection:
    table = _InMemory(":memory:", check_same_thread=False)
    table.execute(f"CREATE VIRTUAL TABLE t USING fts5({columns}, tokenize='porter unicode61')")
    table.executemany(f"INSERT INTO t VALUES ({re.sub('[a-z]+', '?', columns)})", rows)
    return table


def _spaced(text: str) -> str:
    """`createInvoice` is found by its parts, and `GitHub` as it is typed."""
    humped = (word for word in _WORD.findall(text) if _HUMP.search(word))
    return " ".join([*_WORD.findall(text), *(_HUMP.sub(" ", word) for word in humped)])
