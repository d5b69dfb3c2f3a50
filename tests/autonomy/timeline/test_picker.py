"""In a real tmux."""

import os
from pathlib import Path

import pytest

from scripts.tmux import Tmux
from tests.autonomy.timeline.using import branch, everything
from tests.support.command import DEXTER
from tests.support.repos import commit, git, write
from tests.support.supervised import saved


@pytest.fixture
def pane(built, project):
    with Tmux(project, os.environ) as opened:
        yield opened


def pick(pane):
    pane.send(f"clear; {DEXTER} timeline; echo exit=$?")
    return pane.wait_for("q quits")


def test_enter_jumps_and_a_dirty_tree_offers_save_or_discard(pane):
    write("app.txt", "mine\n")
    pick(pane)
    pane.press("Down", "j", "Down", "Up")
    pane.wait_for("3 of 13")
    pane.press("Enter")
    assert "Save" in pane.wait_for("Discard")
    pane.send("d")
    assert "Implement, alpha" in pane.wait_for("exit=0")
    assert (branch().startswith("selected-"), "mine" in saved("app.txt")) == (True, True)


def test_it_promotes_and_removes_only_after_a_question(pane, built):
    before = everything()
    pick(pane)
    pane.type("r")
    assert "Cycle 1: Plan, alpha" in pane.wait_for(f"Remove {built}?")
    pane.press("Enter")
    pane.wait_for("exit=1")
    assert everything() == before
    pick(pane)
    pane.press("End", "r")
    pane.wait_for("release is not one of Dexter's branches")
    pane.press("Home", "p")
    pane.wait_for("Squash")
    pane.send("s")
    pane.wait_for("exit=0")
    assert git("log", "-1", "--format=%s", "release").startswith("Squash")


def test_it_fits_a_small_window_shows_text_as_text_and_leaves_no_trace(pane):
    commit(".", message="\x1b]2;taken\x07\x1b[2JPlain")
    assert "Plain" in pick(pane)
    pane.resize(30, 7)
    pane.press("End")
    pane.wait_for(lambda screen: "14 of 14" in screen and "Start" in screen)
    pane.type("q")
    assert "Timeline" not in pane.wait_for("exit=0")
    assert (pane.show("alternate_on"), pane.show("cursor_flag")) == ("0", "1")
    assert (pane.show("pane_title") != "taken", Path("alpha.txt").exists()) == (True, True)
