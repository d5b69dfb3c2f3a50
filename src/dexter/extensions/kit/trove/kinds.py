"""What a path says of a file: the project's own source, or something around it."""

import re
from enum import Enum
from functools import lru_cache


class Kind(Enum):
    """Each with the paths that it takes. The first that fits counts."""

    BORROWED = (
        r"(^|/)(node_modules|_?vendor(ed)?|third[_-]?party|dist|generated)/"
        r"|\.(d\.ts|pb\.go|lock|sum|svg|map|po|snap)$|[.-]lock\.\w+$|_pb2\.py$|\.min\.\w+$"
    )
    TEST = (
        r"(^|/)(_*tests?_*|testdata|testsuite|fixtures|spec|_?examples?|bench(es|marks?)?)/"
        r"|(^|/)(test_|conftest\.)[^/]*$|([._](test|spec)s?|[a-z]Tests?)\.\w+$"
    )
    PROSE = r"\.(mdx?|rst|txt|adoc|\d)$|(^|/)([A-Z][A-Z_-]+$|docs?/)"
    DATA = r"\.(jsonl?|ya?ml|toml|xml|csv|tsv|html?|ini|cfg)$"
    SOURCE = ""


_PATTERNS = [(kind, re.compile(kind.value)) for kind in Kind]


@lru_cache(maxsize=10_000)
def kind_of(path: str) -> Kind:
    return next(kind for kind, pattern in _PATTERNS if pattern.search(path))
