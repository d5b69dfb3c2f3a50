from pathlib import Path

import pytest

from dexter.frontends.tool_lines import ToolLines
from dexter.frontends.tui.transcript.diff import diff_rows
from dexter.runtime.extension_api import Renderer


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("read", {"path": "/project/a.py"}, ("read", "a.py")),
        ("read", {"path": "/project-2/a.py"}, ("read", "/project-2/a.py")),
        ("grep", {"pattern": "x", "path": "src"}, ("grep", "x in src")),
        ("grep", {"pattern": "x", "path": None}, ("grep", "x")),
        ("use_tool", {"name": "mine", "arguments": {"n": 1}}, ("mine", '{"n":1}')),
        ("shy", {"query": "q"}, ("shy", "q")),
    ],
)
def test_a_call_in_a_few_words(name, arguments, said):
    renderers = {"shy": Renderer("owner", lambda _: None, None)}
    assert ToolLines(renderers, pytest.fail, Path("/project")).call(name, arguments) == said


def test_a_diff_numbers_its_hunks_and_marks_what_changed():
    rows = diff_rows("@@ -8,2 +8,2 @@\n same\n-f(one)\n+f(two)\n@@ -40 +41,0 @@\n-gone", 80)
    shown = [row.text for row in rows]
    assert shown == [" 8   same", " 9 - f(one)", " 9 + f(two)", " …", "40 - gone"]
    marked = [span for row in rows for span in row.spans if "bold" in span[1]]
    assert marked == [
        ("one", "toolDiffRemoved bold toolErrorBg"),
        ("two", "toolDiffAdded bold toolSuccessBg"),
    ]
