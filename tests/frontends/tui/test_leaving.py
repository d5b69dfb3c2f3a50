"""The terminal is given back as it was found, however Dexter leaves it."""

import os
import re
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from dexter.testing import Call
from tests.support.command import DEXTER
from tests.support.panes import HeldReply, counts, wait_for_cursor
from tests.support.pid_files import pid_in, running
from tests.support.waiting import wait_until

OUTPUT = Path("../output")
EXTENSION = """
import asyncio, os, pathlib, sys, time

def setup(api):
    pathlib.Path("dexter.pid").write_text(f"{os.getpid()}\\n")

    async def crash(rest):
        asyncio.get_running_loop().call_soon(sys.exit, 70)

    async def freeze(rest):
        pathlib.Path("frozen").touch()
        time.sleep(100)

    api.register_command("crash", crash)
    api.register_command("freeze", freeze)
"""


@pytest.fixture
def pane(new_pane, server, agent_dir):
    """Dexter is started by a script: bash itself would repair the modes after a signal."""
    Path("extension.py").write_text(EXTENSION)
    Path("start").write_text(
        f"stty -g >before; {DEXTER} -e ./extension.py; code=$?; stty -g >after; echo ended $code"
    )
    opened = new_pane()
    opened.record(OUTPUT)
    opened.run("sh", "start")
    opened.wait_for("context ")
    yield opened
    assert not (agent_dir / "debug.log").exists()


def assert_modes_off(pane):
    assert [pane.show(flag) for flag in ("cursor_flag", "wrap_flag", "alternate_on")] == [*"110"]

    def released():
        raw = OUTPUT.read_text(errors="replace")
        last = raw[raw.rindex("\x1b[>5u") :]
        popped = raw.count("\x1b[>5u") == raw.count("\x1b[<u")
        return popped and "\x1b[?2004l\x1b[<u\x1b[>4m" in last

    wait_until(released)


def assert_ended(pane, code):
    pane.wait_for(f"ended {code}")
    assert Path("after").read_text() == Path("before").read_text()
    assert_modes_off(pane)


@pytest.mark.parametrize("keys", ["\x04", "\x03\x03", "/quit\r"], ids=["ctrl+d", "ctrl+c", "quit"])
@pytest.mark.sampled(1)
def test_f4_quitting_restores_the_terminal(pane, keys):
    pane.type(keys)
    assert_ended(pane, 0)
    assert not counts(pane, "Ask for|context ")


def test_f4_sigterm_restores_the_terminal_from_the_viewer_and_keeps_the_draft(pane, agent_dir):
    pane.type("half a thought\x0f")
    pane.wait_for(" closes · ")
    os.kill(pid_in("dexter.pid"), signal.SIGTERM)
    assert_ended(pane, 143)
    assert "half a thought" in (agent_dir / "history.jsonl").read_text()


def test_f4_a_crash_restores_the_terminal(pane):
    pane.send("/crash")
    assert_ended(pane, 70)


def test_f4_a_second_sigterm_restores_the_terminal_and_drops_unread_keys(pane):
    pane.send("/freeze")
    wait_until(Path("frozen").exists)
    pane.send("touch leaked")
    pid = pid_in("dexter.pid")

    def ended():
        if not (done := Path("after").exists()):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        return done

    wait_until(ended)
    assert_ended(pane, 143)
    pane.send("echo $((6*7))")
    pane.wait_for("\n42")
    assert not Path("leaked").exists()


def test_f4_ctrl_z_gives_the_terminal_back_and_fg_measures_it_again(pane):
    pane.type("one two three four five six\x1a")
    pane.wait_for("Stopped")
    assert_modes_off(pane)
    assert not counts(pane, "one two|context ")
    pane.resize(24, 20)
    pane.send("fg")
    wait_for_cursor(pane, 10, "  five six")
    pane.type("\x03\x04")
    assert_ended(pane, 0)


def test_f4_after_bg_the_agent_goes_on_and_fg_shows_its_work(pane, server):
    server.script(
        (reply := HeldReply()).step, Call("bash", {"command": "touch made"}), "Both done."
    )
    pane.type("first\rsecond\x1b\r")
    pane.wait_for("Queued: second")
    pane.press("C-z")
    pane.wait_for("Stopped")
    pane.send("bg")
    reply.write("First done.")
    reply.end()
    wait_until(Path("made").exists)
    pane.send("fg")
    pane.wait_for("Both done.")
    pane.press("C-d")
    assert_ended(pane, 0)


def test_f4_a_suspended_dexter_can_be_killed(pane):
    pane.press("C-z")
    pane.wait_for("Stopped")
    pane.send("kill %1")
    wait_until(lambda: not running(pid_in("dexter.pid")))


def test_f4_keys_work_again_after_sigstop(tui):
    Path("extension.py").write_text(EXTENSION)
    pane = tui("-e", "./extension.py")
    os.kill(pid_in("dexter.pid"), signal.SIGSTOP)
    pane.wait_for("Stopped")
    pane.send("fg")
    pane.wait_for(lambda screen: re.search(r"(?s)\$ fg.*Ask for", screen))
    pane.type("ab\x02")
    wait_for_cursor(pane, 3, "› ab")


@pytest.mark.parametrize("prefix", ["", "trap '' HUP; "], ids=["sighup", "end of input"])
@pytest.mark.sampled(1)
def test_f4_closing_the_window_ends_dexter_and_its_jobs(new_pane, server, agent_dir, prefix):
    Path("extension.py").write_text(EXTENSION)
    server.script(
        Call("bash", {"command": "echo $$ > job.pid; sleep 100", "background": True}),
        Call("bash", {"command": "echo $$ > tool.pid; sleep 100"}),
    )
    pane = new_pane()
    pane.send(f"{prefix}{DEXTER} -e ./extension.py go")
    pids = [pid_in(f"{name}.pid") for name in ("dexter", "job", "tool")]
    pane.type("not sent yet")
    pane.wait_for("not sent yet")
    pane.close()
    wait_until(lambda: not any(map(running, pids)))
    assert "not sent yet" in (agent_dir / "history.jsonl").read_text()
    assert not (agent_dir / "debug.log").exists()
