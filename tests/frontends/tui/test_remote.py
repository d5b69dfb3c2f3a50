"""The terminal UI, with the project on another machine."""

from pathlib import Path

import pytest

from dexter.testing import Call
from tests.support import command
from tests.support.command import DEXTER
from tests.support.panes import idle
from tests.support.repos import write
from tests.support.requests import user_texts
from tests.support.sshd import HOST
from tests.support.sshd import sshd as sshd

pytestmark = pytest.mark.long


def test_commands_mentions_and_completion_are_the_far_ones(sshd, tui, server):
    write(sshd.home_here / "app/src/far_parser.py")
    write("far_local.py", "Local text.")
    pane = tui("--remote", f"{HOST}:app", columns=100, rows=40)
    pane.wait_for(f"{HOST}:~/app · scripted/model")
    pane.send("!ls; whoami")
    pane.wait_for("tester")
    idle(pane)
    server.script(Call("read", {"path": f"{sshd.home}/app/src/far_parser.py"}), "Read it.")
    pane.type("@far_local.py and @sr")
    pane.wait_for("src/far_parser.py")
    pane.type("c/f")
    pane.wait_for("@src/f")
    pane.press("Tab")
    pane.wait_for("@src/far_parser.py")
    pane.press("Enter")
    pane.wait_for("Read it.")
    pane.wait_for("@path attaches no file")
    assert user_texts(server.requests[-1])[-1].endswith("\n@far_local.py and @src/far_parser.py")
    assert "Local text." not in str(server.requests[-1].json)
    idle(pane)
    pane.send("/rewind")
    pane.wait_for("far_parser.py\n")
    pane.press("Enter")
    pane.wait_for(f"Files on {HOST} have no snapshots")
    pane.press("Escape")
    pane.wait_for(lambda screen: "no snapshots" not in screen)
    idle(pane)
    pane.send("/export out.md")
    pane.wait_for("project/out.md")
    pane.send("/new")
    idle(pane)
    pane.send("!echo $((40 + 2))-$PWD")
    pane.wait_for("42-")
    assert (Path("out.md").exists(), sshd.logins()) == (True, 1)


def test_the_list_of_sessions_holds_only_that_folders(sshd, new_pane, server):
    server.script("Fine.", "Fine.")
    command.dexter("-p", "A local prompt")
    command.dexter("--remote", f"{HOST}:", "-p", "A far prompt")
    pane = new_pane(100, 30)
    pane.run(DEXTER, "--remote", f"{HOST}:~", "-r")
    pane.wait_for("A far prompt")
    assert "A local prompt" not in pane.screen()
    pane.press("Enter")
    pane.wait_for(f"{HOST}:~ · ")
    pane.send("/quit")
    pane.wait_for(f"`dexter --remote '{HOST}:~' -c`")


def test_ssh_asks_about_a_new_host_before_the_ui_opens(sshd, new_pane, server):
    sshd.known_hosts.write_text("")
    pane = new_pane(100, 30)
    pane.run(DEXTER, "--remote", f"{HOST}:")
    pane.wait_for("continue connecting")
    pane.send("yes")
    pane.wait_for(f"{HOST}:~ · scripted/model")
