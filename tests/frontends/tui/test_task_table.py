"""Subagents on the screen."""

import re
from pathlib import Path

import pytest

from dexter.agent.events import ToolContent
from dexter.ai.messages import Text
from dexter.frontends.tool_lines import ToolLines
from dexter.frontends.tui.lines import width
from dexter.frontends.tui.transcript.items import Look
from dexter.frontends.tui.transcript.tool_row import ToolRow
from dexter.testing import Failure, Reply
from tests.support.command import dexter, json_lines
from tests.support.flows import choose, leave
from tests.support.panes import idle, unfinished
from tests.support.swarms import bash, by_prompt, parallel


def task(number, status="running", **fields):
    usual = {"name": f"worker {number}", "task": "Look 日本語 " * 12, "activity": "read a.py"}
    return usual | {"status": status, "durationMs": 75_000, "tokens": 1500, "cost": 0.01} | fields


def shown(tasks, columns=100, text="", finished=False, expanded=False):
    result = ToolContent((Text(text),), {"tasks": tasks})
    row = ToolRow("subagent", {}, ToolLines({}, pytest.fail), result, finished)
    return [line.text for line in row.rows(Look(columns, expand_key="ctrl+o"), expanded)][1:]


@pytest.mark.parametrize("columns", [40, 60, 80, 200])
@pytest.mark.parametrize("count", [1, 8, 64])
def test_the_table_fits_and_keeps_each_rows_activity_and_time(count, columns):
    rows = shown([task(n) for n in range(1, count + 1)], columns)
    own = [row for row in rows if "worker" in row]
    assert len(own) == min(count, 12)
    assert {width(row) for row in own} == {columns}
    assert all("read a.py" in row and "1m 15s" in row for row in own)
    assert columns < 80 or all(re.search(r"Look .* 1\.5k +\$0\.0100$", row) for row in own)
    assert f"{count} running" in rows[len(own)]
    assert f"${count / 100:.4f}" in "".join(rows[len(own) :])


def test_running_rows_come_first_then_failures_and_the_rest_are_counted():
    states = {60: "running", 30: "failed"}
    tasks = [task(n, states.get(n, "done")) for n in range(1, 65)]
    rows = shown(tasks)
    assert re.findall(r"worker (\d+)", "".join(rows))[:3] == ["60", "30", "1"]
    assert "1 running · 62 done · 1 failed" in rows[-1]
    assert "52 not shown (ctrl+o)" in rows[-1]
    assert len(shown(tasks, expanded=True)) == 65


def test_an_unknown_price_is_never_shown_as_zero():
    assert shown([task(1, cost=None)])[-1].endswith("cost unknown")
    assert shown([task(1, cost=None), task(2, estimated=True)])[-1].endswith("~$0.0100 + unknown")


def test_model_text_stays_text_and_one_answer_cannot_swallow_the_next():
    evil = "a\x1b[2J\x1b]0;x\x07b\rc"
    tasks = [task(1, "done", task=evil), task(2, "failed", error=evil), task(3, "done")]
    text = f"## worker 1: done\n```\n{evil}\n\n## worker 2: failed\n\n## worker 3: done\n**Bold**"
    rows = shown(tasks, text=text, finished=True, expanded=True)
    assert all(row.isprintable() for row in rows)
    assert rows[-1] == "  Bold"


def test_details_of_another_shape_leave_the_plain_text():
    assert shown([{"other": 1}], text="Plain.", finished=True) == ["  Plain."]


def test_the_table_is_live_and_its_answers_outlast_esc_and_a_resume(tui, server):
    quick = Reply("First line.\n\n" + "More. " * 30 + "The very end.", input_tokens=100_000)
    server.otherwise = by_prompt(
        parent=[parallel("quick", "slow", "bad")],
        quick=[quick],
        slow=[unfinished("Half a thought")],
        bad=[Failure(400, "bad luck")],
    )
    pane = tui("parent", columns=100, rows=40)
    screen = pane.wait_for(lambda s: "1 running · 1 done · 1 failed" in s and "writing" in s)
    assert re.search(r"worker 3 +bad +failed: .*bad luck", screen)
    pane.wait_for(lambda s: re.search(r"context .*\$0\.3", s))  # the footer has the child's spend
    pane.wait_for(lambda s: re.search(r"writing +[1-9]s", s))  # the clock runs without a report
    pane.press("Escape")
    for resumed in (False, True):
        pane.wait_for("1 done · 1 failed · 1 aborted")
        screen = idle(pane)
        assert re.search(r"worker 1 +quick +First line\.", screen)
        assert "The very end." not in screen
        pane.press("C-o")
        pane.wait_for(lambda s: "very end." in s and "Half a thought" in s)
        pane.press("C-o")
        if not resumed:
            leave(pane)
            pane = tui("-c", columns=100, rows=40)


def test_children_that_ask_at_once_are_answered_in_turn_under_their_names(tui, server):
    scripts = {name: [bash(f"touch ~/{name}"), "ok"] for name in ("w1", "w2", "w3")}
    server.otherwise = by_prompt(parent=[parallel(*scripts), "All over."], **scripts)
    pane = tui("parent")
    asked = []
    for queue, answer in (
        (" · 2 more to answer", "yes"),
        (" · 1 more to answer", "no"),
        ("", "yes"),
    ):
        question = rf"\[worker (\d)\] Allow bash\?{queue}\n"
        screen = pane.wait_for(lambda s, question=question: re.search(question, s))
        asked.append(re.search(question, screen)[1])
        assert f"It writes ~/w{asked[-1]}" in screen
        choose(pane, "Allow bash?", answer)
    pane.wait_for("All over.")
    assert [Path(f"~/w{n}").expanduser().exists() for n in asked] == [True, False, True]


def test_print_mode_tells_of_each_end_once_and_json_mode_keeps_that_off_stdout(server):
    server.otherwise = by_prompt(parent=[parallel("good", "bad"), "ok"], bad=[Failure(400, "no")])
    for mode in ("text", "json"):
        done = dexter("--mode", mode, "-p", "parent")
        good, bad = sorted(re.findall(r"^  worker .*", done.stderr, re.MULTILINE))
        assert re.fullmatch(r"  worker 1: done \(\d+s, 1 request, [\d,]+ tokens, \$[\d.]+\)", good)
        assert re.fullmatch(r"  worker 2: failed \(.*\): HTTP 400: no", bad)
    updates = [e for e in json_lines(done.stdout) if e["type"] == "tool_execution_update"]
    assert [t["status"] for t in updates[-1]["partialResult"]["details"]["tasks"]] == [
        "done",
        "failed",
    ]
