"""Telling tests, and what steers them, from the code that they test, by a file's name."""

import re

_TEST = re.compile(
    r"(^|/)(tests?|specs?|__tests__|e2e|testdata|fixtures)/(?!(survey|clarifications)\.md$)"
    r"|(^|[/_.-])(tests?|spec|checks?|acceptance)[_.-][^/]*$|(?-i:[a-z]Tests?)\.\w+$",
    re.IGNORECASE,
)
_STEERS = re.compile(
    r"(^|/)(conftest\.py|(site|user)customize\.py|(pytest|unittest)(\.py|/.*)|\.?pytest\.(ini|toml)"
    r"|tox\.ini|noxfile\.py|setup\.cfg|pyproject\.toml|package\.json|\.npmrc|(GNU)?makefile|justfile"
    r"|(jest|vitest|vite|playwright|karma)\.[\w.]+|\.mocharc[\w.]*|\.rspec|Rakefile|phpunit\.xml"
    r"|Cargo\.toml|pom\.xml|build\.gradle[\w.]*|CMakeLists\.txt)$",
    re.IGNORECASE,
)


def is_test(path: str) -> bool:
    return bool(_TEST.search(path)) and not re.search(r"(^|/)specs/\d{3,}-", path)


def steers_tests(path: str) -> bool:
    """Whether a change to it could make a test pass that should not."""
    return is_test(path) or bool(_STEERS.search(path))
