"""Whether a change can be why a command now passes, and whether it only took the check away."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from dexter.extensions.learning.changes import Change, Edit, Step, net
from dexter.extensions.learning.runs import Run

_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__|e2e)(?:/|$)|(?:^|/)test_[^/]*$|[._-](?:test|spec)s?\.\w+$"
    r"|Tests?\.\w+$"
)
_BY_PRODUCT = re.compile(r"__pycache__|\.pyc$|cache|(?:^|/)(?:tmp|node_modules)(?:/|$)")
_INERT = re.compile(
    r"(?i)\.(?:md|rst|adoc|log)$|^/(?:tmp|var|private|dev)/"
    r"|(?:^|/)(?:notes|todo|license|changelog|\.gitignore)(?:\.txt)?$"
)
_COMMENT = re.compile(
    r"(?:^[ \t]*+|(?<=\S) {1,8})(?:#(?![\[!]|include|define|if|endif)|//).*|^[ \t]*+/?\*[* ].*",
    re.M,
)
_TRACING = re.compile(r"\s*+(?:[\w.]*(?i:print\w*|log|debug|info)!?\(|dbg!|puts |echo )")
_BAR = re.compile(
    r"(?i)^.*(?:fail.?under|minimum.?coverage|max.?(?:warnings|complexity|line.?length)"
    r"|line.length|\b(?:branches|statements)['\"]?: ?\d).*",
    re.M,
)
_MISMATCH = re.compile(
    r"AssertionError|^E +assert|^ *(?:- )?(?:Expected|expected):|assertion .{0,40}failed|, want ",
    re.M,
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
    r"|(?i:update-?snapshot|snapshot-update)"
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


def causes(changes: Iterable[Change], failure: Run) -> tuple[Change, ...]:
    """Those that can have cured it. Without any, a pass is luck."""
    return tuple(c for c in net(changes) if isinstance(c, Step) or _can_cure(c, failure))


def evaded(changes: Iterable[Change], failure: Run) -> bool:
    """A test was deleted, skipped, gutted or made to agree, or a checker was silenced."""
    made = net(changes)
    if _MISMATCH.search(failure.output) and all(
        isinstance(change, Edit) and _is_test(change.path) for change in causes(made, failure)
    ):
        return True
    return any(
        _weakens(change, failure)
        if isinstance(change, Edit)
        else change.other_tree or _SILENCERS.search(change.command)
        for change in made
    )


def fewer_tests(failure: Run, passed: Run) -> bool:
    """By the runner's own account, which also shows what no pattern above does."""
    before, after = failure.tally, passed.tally
    if passed.ran_no_test:
        return True
    if not (before and after):
        return False
    return after.run < before.run or (after.skipped > before.skipped and after.run == before.run)


def _can_cure(edit: Edit, failure: Run) -> bool:
    both = edit.old is not None and edit.new is not None
    if both and "test" in failure.command and _only_traces(edit):
        return False
    if (name := PurePath(edit.path).name) in failure.output or name in failure.command:
        return True
    return not (_INERT.search(edit.path) or _PASSING_TROUBLE.search(failure.output))


def _weakens(edit: Edit, failure: Run) -> bool:
    old, new = _code(edit.old), _code(edit.new)
    if edit.old is None and not edit.path.endswith((".ini", ".cfg", "conftest.py")):
        return False
    if _gain(_SILENCERS, edit.old or "", edit.new or "") > 0 or _gain(_TESTS, old, new) < 0:
        return True
    if set(_BAR.findall(old)) - set(_BAR.findall(new)):  # a checker's threshold has moved
        return True
    if not (_is_test(edit.path) or edit.path in failure.command.replace("./", "").split()):
        return False
    if edit.new is None or _gain(_ASSERTIONS, old, new) < 0 or _gain(_GUTTING, old, new) > 0:
        return True
    return bool(_MISMATCH.search(failure.output) and _assertions(old) - _assertions(new))


def _is_test(path: str) -> bool:
    return bool(_TEST_FILE.search(path)) and not _BY_PRODUCT.search(path)


def _code(text: str | None) -> str:
    return _COMMENT.sub("", text or "")


def _only_traces(edit: Edit) -> bool:
    """Nothing has changed but comments and blank lines, and prints that were added."""
    old, new = (
        [line.rstrip() for line in _code(text).split("\n") if line.strip()]
        for text in (edit.old, edit.new)
    )
    known = set(old)
    return old == [line for line in new if line in known or not _TRACING.match(line)]


def _assertions(code: str) -> set[str]:
    return {line.strip() for line in code.split("\n") if _ASSERTIONS.search(line)}


def _gain(kind: re.Pattern[str], old: str, new: str) -> int:
    return len(kind.findall(new)) - len(kind.findall(old))
