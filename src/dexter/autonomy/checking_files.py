"""Telling tests, and what steers them, from the code that they test."""

import json
import re
import tomllib

from dexter.system import trees
from dexter.system.git_command import Git
from dexter.system.text import well_formed

_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|specs?|__(tests|fixtures|mocks)__|e2e|testdata)/", re.IGNORECASE
)
_TEST_NAME = re.compile(
    r"(^|/)((tests?|acceptance)[_.-][^/]*|checks?\.(ba)?sh)$"
    r"|([_.-](tests?|spec)|(?-i:[a-z]Tests?))\.\w+$",
    re.IGNORECASE,
)
_SPEC_KIT = re.compile(r"(^|/)specs/(\d{3,}-|(survey|clarifications)\.md$)")
_RUNNER_FILE = re.compile(
    r"(^|/)(conftest\.py|(site|user)customize\.py|(pytest|unittest)(\.py|/.*)|\.?pytest\.(ini|toml)"
    r"|tox\.ini|noxfile\.py|(jest|vitest|playwright|karma)\.[\w.]+|\.mocharc[\w.]*|\.rspec"
    r"|phpunit\.xml)$",
    re.IGNORECASE,
)
_BUILD_FILE = re.compile(
    r"(^|/)(setup\.cfg|pyproject\.toml|package\.json|\.npmrc|(GNU)?makefile|justfile|vite\.[\w.]+"
    r"|Rakefile|Cargo\.toml|pom\.xml|build\.gradle[\w.]*|CMakeLists\.txt)$",
    re.IGNORECASE,
)
_PYTEST_SECTION = re.compile(r"^\[tool:pytest\].*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)
_SHARED = ("pyproject.toml", "package.json", "setup.cfg")
_OFTEN_EMPTY = ("conftest.py", "__init__.py")


def is_test(path: str) -> bool:
    named = _TEST_FOLDER.search(path) or _TEST_NAME.search(path)
    return bool(named) and not _SPEC_KIT.search(path)


async def touched_tests(git: Git, old: str, new: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The tests of the old tree that the new one has changed, and those that it has deleted."""
    before, after = await trees.differences(git, old, new), await trees.differences(git, new, old)
    tests = [path for path, entry in before.items() if is_test(path) and not trees.absent(entry)]
    changed = tuple(well_formed(path) for path in tests if not trees.absent(after[path]))
    return changed, tuple(well_formed(path) for path in tests if trees.absent(after[path]))


def steers_tests(path: str) -> bool:
    """Whether a change to it could make a test pass that should not."""
    return is_test(path) or bool(_RUNNER_FILE.search(path) or _BUILD_FILE.search(path))


def configures_tests(path: str) -> bool:
    """Whether it can hold a test runner's settings or hooks."""
    return bool(_RUNNER_FILE.search(path)) or path.rpartition("/")[2] in _SHARED


def supports_tests(path: str) -> bool:
    """Whether tests may run through it, though it is neither a test case nor the product."""
    return configures_tests(path) or (is_test(path) and not _TEST_NAME.search(path))


def depends_on_content(path: str) -> bool:
    """Whether `runner_settings` must say if a change to it matters."""
    return path.rpartition("/")[2] in (*_SHARED, *_OFTEN_EMPTY)


def runner_settings(path: str, text: str) -> object:
    """The part of a file that a test runner heeds. The text of a missing file is empty."""
    try:
        match path.rpartition("/")[2]:
            case "pyproject.toml":
                return tomllib.loads(text).get("tool", {}).get("pytest")
            case "setup.cfg":
                return [section.strip() for section in _PYTEST_SECTION.findall(text)]
            case "package.json":
                fields = json.loads(text or "{}")
                scripts = {k: v for k, v in fields.get("scripts", {}).items() if "test" in k}
                return scripts, [fields.get(runner) for runner in ("jest", "mocha", "ava")]
            case _:
                return text.strip()
    except (ValueError, AttributeError, RecursionError):
        return text
