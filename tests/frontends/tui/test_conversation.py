from dexter.testing import Call
from tests.support.requests import tool_results


def test_a_prompt_is_worked_on_and_the_session_stays_open(tui, server):
    server.script(Call("bash", {"command": "echo made"}), "It is **done**.", "Still here.")
    pane = tui()
    pane.send("make it")
    assert "› make it\n\n✓ $ echo made\n  made\n\nIt is done.\n" in pane.wait_for("It is done.")
    pane.send("again")
    pane.wait_for("Still here.")
    assert tool_results(server.requests[-1]) == ["made\n[exit code 0]"]
