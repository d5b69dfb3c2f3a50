"""`/rewind` in a real terminal."""

from pathlib import Path

import pytest

from dexter.testing import Call
from tests.support.command import DEXTER
from tests.support.flows import Held, answered, cancel, choose, clear, leave
from tests.support.panes import idle
from tests.support.repos import write
from tests.support.requests import user_texts
from tests.support.rewinds import state

PICK = "Rewind to before a prompt"


def bash(script):
    return Call("bash", {"command": script})


def preview(pane, prompt, title="Rewind to before “"):
    pane.send("/rewind")
    choose(pane, PICK, prompt)
    return pane.wait_for(lambda screen: title in screen and "cancels" in screen)


def test_code_and_conversation_go_back_after_a_resume_and_come_forward_again(tui, server):
    write("poem", "a\nb\nc\nd\n"), write("clash"), write("old")
    script = "sed -i.bak s/a/A/ poem; echo agent >clash; rm old"
    server.script(bash("touch first"), "A1.", bash(script), "B1.", "C1.")
    pane = tui("apples", "bread")
    pane.wait_for("B1."), idle(pane), leave(pane)
    write("poem", "A\nb\nc\nuser\n"), write("clash", "user\n")
    before = state()
    pane.run(DEXTER, "-c")
    pane.wait_for(lambda screen: "context " in screen.rpartition("shell$")[2])
    screen = preview(pane, "bread")
    for line in ("conflict clash", "recreate old", "merge    poem", "delete   poem.bak"):
        assert line in screen
    cancel(pane, "Rewind to")
    assert state() == before
    preview(pane, "bread")
    pane.press("Enter")
    pane.wait_for(lambda screen: "› bread" in screen.partition("Rewound.")[2])
    screen = idle(pane)
    assert "3 files changed" in screen
    assert "clash: It has later edits." in screen
    assert state().keys() == {"first", "poem", "clash", "old"}
    assert Path("poem").read_text() == "a\nb\nc\nuser\n"
    clear(pane)
    preview(pane, "", "Undo the last rewind?")
    pane.press("Enter")
    pane.wait_for("Undid the rewind."), idle(pane)
    assert state() == before
    answered(pane, "cheese", "C1.")
    assert user_texts(server.requests[-1]) == ["apples", "bread", "cheese"]


def test_code_or_conversation_alone_and_back_to_a_steering_message(tui, server):
    many = "for n in 1 2 3 4 5 6 7 8 9; do touch f$n; done; touch \"$(printf 'x\\033[2Jy')\""
    server.script(held := Held(bash("touch first")), bash(many), "A1.", "B1.")
    pane = tui("--permissions", "unrestricted", "apples")
    held.reached()
    pane.send("bread")
    pane.wait_for("bread"), held.release(), pane.wait_for("A1."), idle(pane)
    assert "The whole list is above" in preview(pane, "bread")
    assert "x\\x1b[2Jy" in pane.everything()
    answered(pane, "code only", "10 files changed")
    assert state().keys() == {"first"}
    preview(pane, "apples")
    answered(pane, "conversation only", "Files are as they were")
    answered(pane, " again", "B1.")
    assert (user_texts(server.requests[-1]), state().keys()) == (["apples again"], {"first"})


@pytest.mark.long
def test_a_rewind_can_still_be_undone_after_another(tui, server):
    write(".gitignore", "*.cfg\n"), write("my.cfg")
    server.script(bash("echo 1 >a"), "A1.", bash("echo 2 >>a; echo 2 >my.cfg"), "B1.", "C1.")
    pane = tui("apples", "bread")
    pane.wait_for("B1."), idle(pane)
    before = state()
    for prompt in ("bread", "apples"):
        assert "to bring back: my.cfg" in preview(pane, prompt)
        answered(pane, "code and", "Rewound."), clear(pane)
    assert "recreate a" in preview(pane, "last 2", "Undo these rewinds")
    answered(pane, "code and", "Undid the rewinds.")
    answered(pane, "cheese", "C1.")
    assert (user_texts(server.requests[-1]), state()) == (["apples", "bread", "cheese"], before)


def test_the_tree_still_shows_unfinished_work_that_ends_in_a_checkpoint(tui, server):
    server.script(bash("touch a; sleep 100"))
    pane = tui()
    answered(pane, "/rewind", "no prompt yet")
    pane.send("apples")
    pane.wait_for(lambda _: Path("a").exists())
    pane.press("Escape"), idle(pane)
    pane.send("/tree")
    pane.wait_for("(unfinished work)")
