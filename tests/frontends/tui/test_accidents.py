"""Slips of the hand that must run nothing, send nothing more and lose nothing."""

import pytest

from dexter.testing import Raw, Reply
from tests.support.requests import user_texts
from tests.support.waiting import wait_until


def sent(server, count):
    wait_until(lambda: len(server.requests) == count)
    return user_texts(server.requests[-1])[-1]


def test_a_queued_command_is_not_joined_with_a_queued_prompt(tui, server, project):
    server.script(Raw([], then="hang"), "Fine.")
    pane = tui()
    pane.send("first")
    wait_until(lambda: server.requests)
    pane.send("!echo hi")
    pane.send("touch oops")
    pane.wait_for("Steering: touch oops")
    pane.press("Escape")
    assert "Not run, and kept in the history: !echo hi" in pane.wait_for("Interrupted.")
    pane.press("Enter")
    assert sent(server, 2) == "first\n\ntouch oops"
    assert not (project / "oops").exists()


@pytest.mark.parametrize(
    "pasted",
    [
        "!pip list\ntouch ran",
        "![shot](a.png); touch ran",
        "    if a:\n        b()",
        "curl -d @.env x",
    ],
)
def test_a_paste_is_sent_as_it_is(tui, server, project, pasted):
    (project / ".env").write_text("PASSWORD=private")
    server.script("Fine.")
    pane = tui()
    pane.paste(pasted)
    pane.send(" why?")
    assert sent(server, 1) == f"{pasted} why?"


def test_a_providers_key_is_masked_in_an_attached_file(tui, server, project):
    (project / "notes").write_text("KEY=scripted-key")
    server.script("Fine.")
    tui().send("see @notes please")
    assert "\nKEY=[dexter-masked:provider-key]\n" in sent(server, 1)


def test_a_draft_that_is_stepped_away_from_or_cleared_by_quitting_is_kept(tui, server, agent_dir):
    server.otherwise = "Fine."
    pane = tui("old")
    pane.wait_for("Fine.")
    pane.type("first draft")
    pane.press("Up", "Enter")
    assert sent(server, 2) == "old"
    pane.type("second draft")
    pane.press("C-c", "C-c")
    pane.wait_for("Go on with")
    history = (agent_dir / "history.jsonl").read_text()
    assert ("first draft" in history, "second draft" in history) == (True, True)


def test_typing_closes_the_viewer_and_loses_no_letter(tui, server):
    server.script("Fine.")
    pane = tui()
    pane.press("C-o")
    pane.wait_for(" closes · ")
    pane.send("also add a quick test")
    assert sent(server, 1) == "also add a quick test"


def test_what_an_extensions_child_prints_joins_the_transcript(tui, server, project):
    (project / "e.py").write_text(
        "import subprocess\n"
        "def noisy(_):\n"
        "    subprocess.run(['seq', '101', '103'])\n"
        "    print('unended', end='', flush=True)\n"
        "def setup(api): api.register_command('noisy', noisy)\n"
    )
    pane = tui("-e", "e.py")
    pane.send("/noisy")
    screen = pane.wait_for("unended")
    assert "\n101\n102\n103\n" in screen
    assert screen.count("context ") == 1


def test_going_back_to_a_prompt_keeps_its_files_and_folding_outlasts_a_new_session(
    tui, server, project
):
    (project / "a.txt").write_text("CONTENT")
    server.script("Fine.", "Again.", Reply("Third.", thinking="Private thought."))
    pane = tui("@a.txt", "explain")
    pane.wait_for("Fine.")
    pane.send("/tree")
    pane.wait_for("you: explain")
    pane.send("you")
    pane.wait_for("Moved within")
    pane.press("Enter")
    assert "CONTENT" in sent(server, 2)
    pane.wait_for("Again.")
    pane.press("C-t")
    pane.send("/new")
    pane.send("more")
    assert "Private thought." not in pane.wait_for("Third.")
