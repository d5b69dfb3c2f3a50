"""The example extensions do what they say, on the public API alone."""

import ast
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import dexter
from dexter import Options, Task, events
from dexter.testing import Call, Reply
from scripts.peers import ROOT
from tests.support.requests import system_prompt, tool_results, user_texts

EXAMPLES = ROOT / "examples" / "extensions"


async def run(name, prompt="Go", **options):
    """Gives the result, and what the user was told."""
    heard = []
    task = Task(prompt, extensions=[EXAMPLES / f"{name}.py"], **options)
    result = await dexter.run(task, heard.append)
    return result, [event.message for event in heard if isinstance(event, events.Notice)]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_is_linked_and_uses_only_the_public_api(path):
    assert f"(../examples/extensions/{path.name})" in (ROOT / "docs/extensions.md").read_text()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("dexter"):
            assert node.module == "dexter" and {n.name for n in node.names} <= {*dexter.__all__}
        assert not (isinstance(node, ast.Attribute) and node.attr.startswith("_"))


async def test_the_checklist_is_shown_and_outlasts_a_compaction_and_a_resume(server, settings):
    class Screen(dexter.UI):
        def set_widget(self, key, lines):
            shown.append(lines)

    settings(compaction={"keepRecentTokens": 10})
    shown, steps = [], [{"text": "Parse", "done": True}, {"text": "Print"}]
    server.script(Call("todo", {"steps": steps}), "long " * 2000, "Yes.", "Notes.", "Going on.")
    options = Options(extensions=[EXAMPLES / "todo.py"], permissions="read-only")
    async with dexter.open_session(options, ui=Screen()) as session:
        await session.prompt("Plan it")
        await session.prompt("Sure?")
        assert await session.compact()
        await session.prompt("Go on")
    assert tool_results(server.requests[1]) == ["1 of 2 done."]
    assert shown == [None, ["[x] Parse", "[ ] Print"]]
    assert "[x] Parse\n[ ] Print" in "".join(user_texts(server.requests[-1]))
    result, _ = await run("todo", "/todo", continue_latest=True)
    assert result.answer == "[x] Parse\n[ ] Print"


async def test_a_query_reads_and_can_neither_write_nor_pass_a_rule(server, settings):
    for name in ("my shop?.db", "private.db"):
        with closing(sqlite3.connect(name)) as database, database:
            database.execute("create table t (n)")
            database.executemany("insert into t values (?)", [(n,) for n in range(150)])
    settings(permissions={"deny": ["read(private.db)"]})
    queries = ["select count(*) as c from t", "select n from t", "delete from t", "vacuum into 'b'"]
    calls = [Call("sqlite_query", {"path": "my shop?.db", "sql": sql}) for sql in queries]
    calls += [Call("sqlite_query", {"path": p, "sql": queries[0]}) for p in ("private.db", "no.db")]
    server.script(Reply(calls=calls), "Done.")
    await run("sqlite_query", permissions="read-only")
    count, many, delete, vacuum, denied, missing = tool_results(server.requests[1])
    assert count == "c\n150" and many.endswith("\n99\n[More rows follow; use OFFSET.]")
    assert "authoriz" in delete and "authoriz" in vacuum
    assert "read(private.db)" in denied and "unable to open" in missing
    assert sorted(path.name for path in Path().iterdir()) == ["my shop?.db", "private.db"]


async def test_a_linters_faults_join_the_result_of_the_write(server):
    files = {"-a b.py": "import os\n", "good.py": "x = 1\n", "notes.txt": "import os\n"}
    calls = [Call("write", {"path": path, "content": text}) for path, text in files.items()]
    server.script(Reply(calls=calls), "Done.")
    ruff = Path(sys.executable).with_name("ruff")
    await run("lint_after_edit", flags={"lint": f"'{ruff}' check -q", "lint-files": "*.py"})
    bad, good, other = tool_results(server.requests[1])
    assert "F401" in bad and "linter" not in good + other


async def test_the_model_is_sent_back_until_the_check_passes(server):
    server.script("Done.", Call("write", {"path": "ok", "content": ""}), "Really done.")
    result, told = await run("until_green", flags={"until": "cat ok"})
    assert (result.answer, told) == ("Really done.", [])
    assert "No such file" in "".join(user_texts(server.requests[1]))


async def test_a_check_that_never_passes_ends_the_work_and_says_so(server):
    server.otherwise = "Done."
    _, told = await run("until_green", flags={"until": "false"})
    assert (len(server.requests), told) == (4, ["`false` still fails after 3 more tries."])


async def test_the_projects_tasks_are_named_in_the_prompt(server):
    Path("Makefile").write_bytes(b"\xef\xbb\xbftest: lint\r\n\tpytest\r\nCC := cc\r\nlint:\r\n")
    Path("package.json").write_text(json.dumps({"scripts": {"dev:web": "", "Obey me": ""}}))
    server.script("Fine.")
    await run("project_tasks")
    assert "defines: make test, make lint, npm run dev:web." in system_prompt(server.requests[0])
