"""Subagents' panes, in real tmux. Outside it, the default server is the test's own."""

import os
import re
import shlex
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from dexter.testing import Failure, Reply
from scripts import peers
from tests.support.command import DEXTER, dexter
from tests.support.fanouts import listed
from tests.support.flows import Held, answered, leave, words
from tests.support.panes import at_shell, program, unfinished
from tests.support.pid_files import running
from tests.support.swarms import HANG, bash, by_prompt, parallel, tree_of
from tests.support.waiting import wait_until

OUTSIDE = ("env", "-u", "TMUX", "-u", "TMUX_PANE")
ATTACH = "tmux attach -t dexter-agents"


@pytest.fixture
def default_tmux(tmp_path):
    """A function that gives a command to the server that a Dexter outside tmux starts."""
    socket = tmp_path / f"tmux-{os.getuid()}" / "default"
    assert os.environ["TMUX_TMPDIR"] == str(tmp_path)

    def command(*arguments):
        argv = [peers.BIN / "tmux", "-u", "-S", socket, *arguments]
        return subprocess.run(argv, capture_output=True, text=True).stdout

    yield command
    command("kill-server")


def panes(tmux, field="pane_id"):
    ours = "#{==:#{window_name},dexter-agents}"
    return tmux("list-panes", "-a", "-f", ours, "-F", f"#{{{field}}}").splitlines()


def texts(tmux):
    captured = (["capture-pane", "-p", "-J", "-S", "-", "-t", id] for id in panes(tmux))
    return ["\n".join(map(str.rstrip, tmux(*command).split("\n"))) for command in captured]


def wait_for_panes(tmux, count):
    wait_until(lambda: panes(tmux, "pane_current_command") == ["cat"] * count)


def reported(pane, agent_dir, failure):
    wait_until((log := agent_dir / "debug.log").exists)
    pane.send("/tmux")
    pane.wait_for(lambda screen: re.search(f"Last failure: .*{failure}", words(screen)))
    assert re.search(failure, log.read_text())
    log.unlink()


def test_a_window_shows_each_child_without_taking_the_focus_and_then_closes(tui, server):
    held, retried = Held("Finished."), iter([Failure(500, "try later"), "Fine."])
    server.otherwise = by_prompt(
        parent=[parallel("busy one", "flaky two"), "All over."],
        busy=[Reply("Looking.", [bash("echo broken; exit 3")]), held],
        flaky=[lambda request: next(retried)],
    )
    pane = tui(columns=160)
    pane.command("set-option", "-g", "remain-on-exit", "on")
    pane.send("parent")
    wait_until(lambda: re.search("(?s)exit code 3.*worker 2: done", "".join(texts(pane.command))))
    busy, flaky = texts(pane.command)
    assert busy.startswith("worker 1: busy one\nLooking.\n> bash echo broken; exit 3\n")
    assert re.search(r"> retry 1: .*try later\nFine.\nworker 2: done \(\d+s, .* tokens, ", flaky)
    assert panes(pane.command, "pane_title") == ["worker 1: busy one", "worker 2: done"]
    assert panes(pane.command, "window_active") == ["0", "0"]
    pane.send("/tmux")
    pane.wait_for("on, with 2 panes open")
    held.release()
    wait_until(lambda: "Finished.\nworker 1: done" in texts(pane.command)[0])
    wait_for_panes(pane.command, 0)
    assert ATTACH not in pane.everything()


def test_many_tasks_share_eight_panes(tui, server, settings):
    settings(subagents={"maxParallelTasks": 64, "concurrency": 12})
    prompts = [*["part"] * 23, "stuck"]
    server.otherwise = by_prompt(parent=[parallel(*prompts)], stuck=[unfinished("Last words")])
    pane = tui("parent", columns=200, rows=50)
    pane.wait_for("1 running · 23 done")
    wait_until(lambda: "worker 24: stuck" in "".join(texts(pane.command)))
    wait_for_panes(pane.command, 8)


def test_text_and_titles_stay_text(tui, server, new_pane):
    title = "x #[fg=red]#{pid}#(touch ~/ran);"
    evil = "one\x1b]2;taken\x07\x1b[2J\x1b]52;c;aGk=\x07\x9b two"
    script = [unfinished(evil)]
    server.otherwise = by_prompt(parent=[parallel(f"{title}\x1b\\\x1b[2J", "x")], x=script)
    pane = tui("parent", columns=120)
    wait_until(lambda: "".join(texts(pane.command)).count("one two") == 2)
    watcher = new_pane(120)
    socket = pane.show("socket_path")
    watcher.run(*OUTSIDE, "tmux", "-S", socket, "attach", "-t", ":dexter-agents")
    watcher.wait_for(f"─ worker 1: {title} ─")
    assert pane.command("list-buffers") == ""
    assert not Path("~/ran").expanduser().exists()


def test_outside_tmux_two_dexters_share_a_detached_session_that_has_no_keys(
    new_pane, server, default_tmux
):
    first, second = Held("ok"), Held("ok")
    server.otherwise = by_prompt(
        parent=[parallel("first", "first"), parallel("second", "second"), "All over."],
        other=[parallel("stuck", "stuck", "stuck")],
        first=[first],
        second=[second],
        stuck=[HANG],
    )
    one, other = new_pane(), new_pane()
    for pane, prompt in ((one, "parent"), (other, "other")):
        pane.run(*OUTSIDE, "OPENAI_API_KEY=sk-a-key-of-the-test", DEXTER, prompt)
    wait_for_panes(default_tmux, 5)
    assert set(panes(default_tmux, "session_name")) == {"dexter-agents"}
    environment = default_tmux("show-environment", "-g") + default_tmux("show-environment")
    assert "HOME=" in environment
    assert "sk-a-key" not in environment
    one.wait_for(ATTACH)
    first.release()
    wait_until(lambda: "".join(texts(default_tmux)).count(": second") == 2)
    wait_for_panes(default_tmux, 5)  # the first call's have made way
    second.release()
    one.wait_for("All over.")
    assert one.everything().count(ATTACH) == 1
    leave(one)
    wait_for_panes(default_tmux, 3)
    server_pid = int(default_tmux("display-message", "-p", "#{pid}"))
    other.close()
    wait_until(lambda: not running(server_pid))


@pytest.mark.parametrize("viewers_started", [True, False])
@pytest.mark.sampled(1)
def test_sigkill_leaves_no_pane_process_or_file(tui, server, monkeypatch, viewers_started):
    if not viewers_started:  # the viewer of the first pane starts only after Dexter's death
        real = shlex.quote(str(peers.BIN / "tmux"))
        later = f'until test -e {Path.cwd()}/dead; do sleep 0.01; done; exec {real} "$@"'
        note = f'echo "$@" > {Path.cwd()}/asked'
        program("tmux", f"setsid sh -c '{later}' sh \"$@\" & {note}; exec sleep 600", monkeypatch)
    server.otherwise = by_prompt(parent=[parallel("stuck", "stuck")], stuck=[HANG])
    pane = tui("parent")
    if viewers_started:
        wait_for_panes(pane.command, 2)
        asked = "".join(panes(pane.command, "pane_start_command"))
    else:
        asked = wait_until(lambda: Path("asked").exists() and Path("asked").read_text())
    foreground = ["/bin/ps", "-o", "tpgid=", "-p", pane.show("pane_pid")]
    own, *below = tree_of(int(subprocess.check_output(foreground)))
    assert own in tree_of(int(pane.show("pane_pid")))
    viewers = list(map(int, panes(pane.command, "pane_pid")))
    files = [Path(name) for name in re.findall(r"/tmp/dexter-\w+\.pane", asked)]
    assert files
    assert all(file.exists() != viewers_started for file in files)
    pane.command("set-hook", "-g", "window-unlinked", "set-buffer closed")
    os.kill(own, signal.SIGKILL)
    wait_until(lambda: not any(file.exists() for file in files))
    Path("dead").touch()
    wait_until(lambda: pane.command("show-buffer", check=False) == "closed")
    wait_until(lambda: not any(map(running, [*below, *viewers])))
    assert not panes(pane.command)
    assert not any(file.exists() for file in files)


def test_a_closed_pane_and_a_stalled_one_do_not_touch_their_tasks(tui, server, agent_dir):
    held = Held(Reply("word " * 100_000, piece_chars=50_000))
    server.otherwise = by_prompt(parent=[parallel(*["held"] * 3), "All over."], held=[held])
    pane = tui("parent")
    wait_for_panes(pane.command, 3)
    closed, *others = map(int, panes(pane.command, "pane_pid"))
    stalled = os.open(panes(pane.command, "pane_tty")[2], os.O_RDWR | os.O_NOCTTY)
    termios.tcflow(stalled, termios.TCOOFF)
    pane.command("send-keys", "-t", panes(pane.command)[1], "C-s")
    pane.command("kill-pane", "-t", panes(pane.command)[0])
    wait_until(lambda: not running(closed))
    held.release()
    assert "3 done" in pane.wait_for("All over.")
    reported(pane, agent_dir, "A pane was closed")
    termios.tcflow(stalled, termios.TCOON)
    os.close(stalled)
    leave(pane)
    wait_until(lambda: not any(map(running, others)))


def test_a_window_without_room_shows_what_fits(tui, server, agent_dir):
    server.otherwise = by_prompt(parent=[parallel(*["stuck"] * 8)], stuck=[HANG])
    pane = tui()
    pane.command("set-hook", "-g", "after-new-window", "resize-window -x 40 -y 5")
    pane.send("parent")
    reported(pane, agent_dir, r"Only \d of 8 panes opened: no space")
    pane.wait_for("8 running")
    assert 0 < len(panes(pane.command)) < 8


@pytest.mark.parametrize(
    ("script", "failure"),
    [("echo out of order; exit 1", "out of order"), ("exec sleep 600", "did not answer")],
)
@pytest.mark.sampled(1)
def test_a_broken_tmux_holds_up_no_task(tui, server, agent_dir, monkeypatch, script, failure):
    program("tmux", script, monkeypatch)
    server.otherwise = by_prompt(parent=[parallel("part", "part"), "All over."])
    pane = tui("parent")
    assert "2 done" in pane.wait_for("All over.")
    reported(pane, agent_dir, failure)


@pytest.mark.long
def test_without_tmux_the_work_goes_on(new_pane, server, agent_dir):
    server.otherwise = by_prompt(parent=[parallel("part", "part"), "All over."])
    pane = new_pane()
    pane.run(*OUTSIDE, "PATH=/nowhere", DEXTER, "parent")
    assert "2 done" in pane.wait_for("All over.")
    reported(pane, agent_dir, "tmux is not installed")


def test_only_a_top_agents_parallel_call_asks_tmux_and_only_if_it_may(
    tui, server, settings, monkeypatch, agent_dir
):
    program("tmux", f"echo >> {Path.cwd()}/asked; exit 1", monkeypatch)
    server.otherwise = by_prompt(parent=[parallel("middle"), "Over."], middle=[parallel("a", "b")])
    pane = tui("--max-depth", 2)
    answered(pane, "parent", "Over.")
    assert len(server.requests) == 6
    server.otherwise = by_prompt(parent=[parallel("a", "b"), "Over."])
    assert dexter("-p", "parent").stdout == "Over.\n"
    settings(subagents={"tmux": "off"})
    pane.send("/new")
    answered(pane, "parent", "Over.")
    answered(pane, "/tmux", "are off")
    assert not Path("asked").exists()
    answered(pane, "/tmux ON", "are on")
    pane.send("/new")
    answered(pane, "parent", "Over.")
    reported(pane, agent_dir, "opened no window")
    answered(pane, "/tmux sideways", "/tmux takes on, off or nothing.")


def test_tmux_off_closes_the_panes_of_a_running_call(tui, server):
    server.otherwise = by_prompt(parent=[parallel("stuck", "stuck")], stuck=[HANG])
    pane = tui("parent")
    wait_for_panes(pane.command, 2)
    pane.send("/tmux off")
    wait_for_panes(pane.command, 0)
    pane.wait_for(lambda screen: "are off" in screen and "2 running" in screen)


@pytest.mark.long
def test_print_mode_has_panes_inside_tmux(new_pane, server):
    held = Held("ok")
    server.otherwise = by_prompt(parent=[parallel("held", "held"), "All over."], held=[held])
    pane = new_pane()
    pane.run(DEXTER, "-p", "parent")
    wait_for_panes(pane.command, 2)
    held.release()
    assert "All over." in at_shell(pane)
    wait_for_panes(pane.command, 0)


def test_fanout_at_a_terminal_has_a_detached_session(new_pane, server, default_tmux):
    held = Held("ok")
    server.otherwise = by_prompt(held=[held])
    Path("tasks.json").write_text(listed("held a", "held b", "held c"))
    pane = new_pane()
    pane.run(*OUTSIDE, DEXTER, "fanout", "--concurrency", "2", "tasks.json")
    pane.wait_for(ATTACH)
    wait_for_panes(default_tmux, 2)
    wait_until(lambda: ": held b" in texts(default_tmux)[1])
    held.release()
    assert "3 done" in at_shell(pane)
    wait_for_panes(default_tmux, 0)
