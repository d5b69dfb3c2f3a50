"""Whether a change can be why a command now passes, and whether it only took the check away."""

import re
from pathlib import PurePath

from dexter.extensions.learning.changes import Change, Edit, Step
from dexter.extensions.learning.runs import Run

_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__|e2e)(?:/|$)|(?:^|/)test_[^/]*$|[._-](?:test|spec)s?\.\w+$"
    r"|Tests?\.\w+$"
)
_BY_PRODUCT = re.compile(r"__pycache__|\.pyc$|cache|(?:^|/)(?:tmp|node_modules)(?:/|$)")
_PROSE = re.compile(r"(?i)\.(?:md|rst|adoc)$|(?:^|/)(?:notes|todo|license|changelog|\.gitignore)")
_COMMENT = re.compile(r"^[ \t]*+(?:#(?![\[!]|include|define|if|endif)|//|/\*|\* ).*", re.M)
_TRACING = re.compile(
    r"^[ \t]*+(?:print|console\.\w+|e?println!|dbg!|fmt\.Print\w*|log\w*\.\w+)\(.*", re.M
)
_TESTS = re.compile(
    r"\b(?:def test|func Test)|#\[(?:\w+::)?test\]|@Test\b|\bassert_(?:eq|ne)!"
    r"|^[ \t]*+(?:it|test)[( ]['\"`]",
    re.M,
)
_ASSERTIONS = re.compile(
    r"\bassert|\bexpect\b|\bt\.(?:Error|Fatal|Fail)|\brequire\.[A-Z]|\.should\b|pytest\.raises"
)
_SILENCERS = re.compile(
    r"mark\.(?:skip|xfail)|\b(?:pytest|unittest|it|test|describe|this)\.(?:skip|xfail|todo|only)"
    r"|skipTest|importorskip|expectedFailure|\bt\.Skip|\bx(?:it|describe|test)\b|#\[ignore|@skip"
    r"|@Disabled|@Ignore|\bnoqa\b|type: ?ignore|ts-(?:ignore|nocheck|expect-error)|eslint-disable"
    r"|nolint|pylint: ?disable|#!?\[allow\(|go:build ignore|--deselect|--ignore\b|collect_ignore"
    r"|testPathIgnorePatterns|passWithNoTests|ignore_errors|norecursedirs|-k ['\"]not |\|\| true"
)
_GUTTING = re.compile(
    r"\bassert(?:True|\.ok|!)?[ (]+(?:[Tt]rue|1 == 1)\b|expect\(true\)|\bor True\b|\bexcept\b"
    r"|\bcatch\b|^[ \t]*+(?:return;?|exit 0)$|\bif \(?[Ff]alse\b",
    re.M,
)
_PASSING_TROUBLE = re.compile(
    r"(?i)timed? ?out|connection reset|ECONNRESET|EAI_AGAIN|socket hang up|temporar(?:y|ily)"
    r"|rate limit|too many requests|service unavailable|bad gateway|could not resolve host"
)


def counts(change: Change, failure: Run) -> bool:
    """False for what cannot have cured it, which leaves the pass a matter of luck."""
    paths = (change.path,) if isinstance(change, Edit) else change.written + change.deleted
    if isinstance(change, Edit) and "test" in failure.command:
        old, new = (_TRACING.sub("", _code(text)).split("\n") for text in (change.old, change.new))
        if list(filter(str.strip, old)) == list(filter(str.strip, new)):
            return False
    if not paths or any(_names(failure, path) for path in paths):
        return True
    if isinstance(change, Edit) and change.path.startswith("/tmp/"):
        return False
    return not all(map(_PROSE.search, paths)) and not _PASSING_TROUBLE.search(failure.output)


def evades(change: Change, failure: Run) -> bool:
    """It deletes, skips or guts a test, silences a checker, or rewrites the check itself."""
    if isinstance(change, Step):
        tests = [path for path in change.written + change.deleted if _is_test(path)]
        if change.other_tree or _SILENCERS.search(change.command):
            return True
        shrinks = re.search(r"/d\b|\dd\b|^git (?:rm|mv)|^truncate|(?<!>)> ?[^&>]", change.command)
        moved = change.command.startswith("mv ") or set(tests) & set(change.deleted)
        named = any(_names(failure, path) for path in tests)
        return bool(moved and tests) or (named and bool(shrinks or _GUTTING.search(change.command)))
    old, new = _code(change.old), _code(change.new)
    if _gain(_SILENCERS, change.old, change.new) > 0 or _gain(_TESTS, old, new) < 0:
        return True
    is_check = _is_test(change.path) or change.path in failure.command.replace("./", "").split()
    return is_check and (
        _gain(_ASSERTIONS, old, new) < 0 or (bool(old) and _gain(_GUTTING, old, new) > 0)
    )


def fewer_tests(failure: Run, passed: Run) -> bool:
    """By the runner's own account, which also shows what no pattern above does."""
    before, after = failure.tally, passed.tally
    if passed.ran_no_test:
        return True
    if not (before and after):
        return False
    return after.run < before.run or (after.skipped > before.skipped and after.run == before.run)


def _is_test(path: str) -> bool:
    return bool(_TEST_FILE.search(path)) and not _BY_PRODUCT.search(path)


def _names(failure: Run, path: str) -> bool:
    name = PurePath(path).name
    return name in failure.output or name in failure.command


def _code(text: str) -> str:
    return _COMMENT.sub("", text)


def _gain(kind: re.Pattern[str], old: str, new: str) -> int:
    return len(kind.findall(new)) - len(kind.findall(old))
