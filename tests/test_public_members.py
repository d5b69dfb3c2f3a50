"""A member without an underscore is promised for ever, so it is documented or made private."""

import inspect
import re
from pathlib import Path

import pytest

import dexter
from dexter import Task, Tool, ToolOutput, effects, events, hooks, messages, testing

DOCS = Path(__file__).parents[1] / "docs"
SECTIONS = [
    set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", section, re.S))))
    for page in ("sdk.md", "extensions.md", "media.md")
    for section in (DOCS / page).read_text().split("\n## ")
]
"""The words that each sets as code."""


def members(kind):
    if not inspect.isclass(kind):
        return set()
    ours = [base for base in kind.__mro__ if base.__module__.startswith("dexter.")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    for base in ours:
        names.update(re.findall(r"\bself\.(\w+)", inspect.getsource(base)))
    return {name for name in names if not name.startswith("_")}


@pytest.mark.parametrize("module", [dexter, effects, events, hooks, messages, testing])
def test_one_section_names_each_public_class_with_all_its_members(module):
    lacking = {}
    for name in module.__all__:
        wanted = {name, *members(getattr(module, name))}
        if left := min((wanted - words for words in SECTIONS), key=len):
            lacking[name] = left
    assert not lacking


@pytest.mark.parametrize("kind", [Task, Tool, ToolOutput, dexter.Options, dexter.Limits])
def test_the_order_of_optional_fields_is_not_promised(kind):
    optional = [p for p in inspect.signature(kind).parameters.values() if p.default is not p.empty]
    assert {p.kind for p in optional} == {inspect.Parameter.KEYWORD_ONLY}
