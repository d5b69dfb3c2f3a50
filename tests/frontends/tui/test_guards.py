"""Approvals, trust and plans on the screen."""

from pathlib import Path

from dexter.testing import Call
from tests.support.command import DEXTER
from tests.support.flows import answered, choose
from tests.support.repos import write
from tests.support.requests import tool_results, user_texts

HELLO = "def setup(api): api.register_command('hello', lambda rest: 'from the {}')"


def test_enter_declines_and_a_yes_runs_the_call(tui, server):
    touch = Call("bash", {"command": "touch ~/made"})
    server.script(touch, touch, "Done.")
    pane = tui("Go.")
    pane.wait_for("It writes ~/made, which is outside the project.")
    pane.press("Enter")
    pane.wait_for(lambda screen: len(server.requests) == 2 and "Allow bash?" in screen)
    assert not Path("~/made").expanduser().exists()
    answered(pane, "y", "Done.")
    assert ["declined" in text for text in tool_results(server.requests[-1])] == [True, False]


def test_a_chosen_mode_shows_and_outlasts_the_session(tui, server):
    server.script(Call("write", {"path": "a", "content": "x"}), "Done.")
    pane = tui()
    pane.send("/permissions")
    choose(pane, "Permissions", "read-only")
    pane.wait_for("· read-only ·")
    pane.send("/new")
    answered(pane, "Go.", "Done.")
    assert not Path("a").exists()


def test_h1_trust_is_asked_for_before_loading_and_again_after_a_change(new_pane, server):
    path = write(".dexter/extensions/a.py", "open('ran', 'w')\n" + HELLO.format("first"))
    pane = new_pane()
    pane.run(DEXTER, "/hello")
    pane.wait_for("Files: .dexter/extensions/a.py")
    assert not Path("ran").exists()
    answered(pane, "y", "from the first")
    write(path, HELLO.format("second"))
    pane.send("/reload")
    pane.wait_for("Changed since you trusted it: .dexter/extensions/a.py")
    answered(pane, "", "Reloaded.")
    pane.send("/trust")
    pane.wait_for("Type to filter")
    pane.send("y")
    pane.wait_for(lambda screen: screen.count("loaded.") == 3)
    answered(pane, "/hello", "from the second")


def test_a_plan_is_edited_in_the_editor(tui, server):
    server.script("Step one.", Call("write", {"path": "a", "content": "x"}), "Done.")
    pane = tui("/plan Make a file.")
    assert "plan mode" in pane.wait_for("What now?")
    pane.send("edit")
    pane.wait_for("/proceed Step one.")
    assert "plan mode" not in answered(pane, " Step two.", "Done.")
    assert "Step one. Step two." in str(server.requests[-1].json)
    assert Path("a").exists()


def test_words_typed_at_a_plan_are_feedback_and_only_the_users_words_show_as_theirs(tui, server):
    write_a = Call("write", {"path": "a", "content": "x"})
    server.script("First plan.", write_a, "Second plan.", write_a, "Done.")
    pane = tui("/plan Make a file.")
    choose(pane, "What now?", "cut it")  # a loose match for "Carry it out"
    pane.wait_for(lambda screen: "Second plan." in screen and "What now?" in screen)
    assert user_texts(server.requests[1])[-1] == "cut it"
    assert not Path("a").exists()
    answered(pane, "carry", "Done.")
    assert Path("a").exists()
    assert "Plan mode is over" in user_texts(server.requests[-1])[-1]
    assert "› Carry out the plan." in pane.everything()
    assert "Plan mode is over" not in pane.everything()


def test_a_command_typed_at_a_plan_goes_to_the_editor(tui, server):
    server.script("The plan.")
    pane = tui("/plan Make a file.")
    choose(pane, "What now?", "/name draft")
    pane.wait_for(lambda screen: "› /name draft" in screen and "What now?" not in screen)
    assert len(server.requests) == 1
