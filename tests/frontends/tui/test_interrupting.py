"""Esc stops whatever runs, and nothing that the user wrote is lost."""

from dexter.testing import Call, Failure
from tests.support.panes import idle, unfinished
from tests.support.pid_files import pid_in, running
from tests.support.requests import user_texts
from tests.support.waiting import wait_until


def interrupt_and_resend(pane, server):
    pane.type("steered\rqueued\x1b\rtyped")
    pane.wait_for(lambda screen: "Queued: queued" in screen and "› typed" in screen)
    pane.press("Escape")
    pane.wait_for("Interrupted.")
    assert "› steered\n\n  queued\n\n  typed\n" in idle(pane)
    server.script("Carried on.")
    pane.press("Enter")
    pane.wait_for("Carried on.")
    assert user_texts(server.requests[-1])[-1].endswith("steered\n\nqueued\n\ntyped")
    assert server.requests[-1].body.count(b"steered") == 1


def test_f5_esc_stops_a_stream(tui, server):
    server.script(unfinished("Half an answer"))
    pane = tui("go")
    pane.wait_for("Half an answer")
    interrupt_and_resend(pane, server)
    wait_until(lambda: server.requests[0]._abandoned)
    assert pane.everything().count("Half an answer") == 1


def test_f5_esc_stops_a_tool(tui, server):
    server.script(Call("bash", {"command": "echo $$ > pid; sleep 100"}))
    pane = tui("go")
    pid = pid_in("pid")
    interrupt_and_resend(pane, server)
    wait_until(lambda: not running(pid))


def test_f5_esc_stops_a_backoff(tui, server):
    server.script(Failure(429, headers={"retry-after": "50"}))
    pane = tui("go")
    pane.wait_for("Retrying in")
    interrupt_and_resend(pane, server)


def test_f5_esc_stops_a_compaction(tui, server, settings):
    settings(compaction={"keepRecentTokens": 1})
    server.script("word " * 400, "Second answer.", unfinished("A summ"))
    pane = tui("one", "two")
    pane.wait_for("Second answer.")
    idle(pane)
    pane.send("/compact")
    pane.wait_for("Compacting")
    wait_until(lambda: len(server.requests) == 3)
    interrupt_and_resend(pane, server)
    assert b"Second answer." in server.requests[-1].body


def test_f5_ctrl_c_clears_then_interrupts_and_quits_only_when_pressed_twice_in_a_row(tui, server):
    server.script(unfinished("Half an answer"))
    pane = tui("go")
    pane.wait_for("Half an answer")
    pane.type("one\x03two\x03\x02\x03")
    pane.wait_for("Interrupted.")
    pane.type("\x1f")
    pane.wait_for("› two")
