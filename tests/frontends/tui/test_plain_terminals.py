"""Terminals without colour or escape codes, and no terminal at all."""

import re
from pathlib import Path

from dexter.testing import Call
from tests.support.command import DEXTER
from tests.support.panes import at_shell

OUTPUT = Path("../output")


def test_f12_no_color_leaves_no_colour_code(new_pane, server):
    server.script(Call("bash", {"command": "false"}), "# Title\n```python\nimport os\n```\nDone.")
    pane = new_pane()
    pane.record(OUTPUT)
    pane.run("env", "NO_COLOR=1", DEXTER, "go")
    pane.wait_for(lambda _: b"Done." in OUTPUT.read_bytes())
    codes = ";".join(re.findall(r"\x1b\[([\d;]*)m", OUTPUT.read_text(errors="replace")))
    assert {"1"} <= set(codes.split(";")) <= {"", "0", "1", "3", "4", "7", "9"}


def test_f12_a_dumb_terminal_gets_lines_whatever_enter_is_bound_to(new_pane, server, agent_dir):
    keys = '{"tui.input.submit": "ctrl+enter", "tui.input.newLine": "enter"}'
    (agent_dir / "keybindings.json").write_text(keys)
    server.script(Call("bash", {"command": "echo made"}), "It is **done**.")
    pane = new_pane()
    pane.record(OUTPUT)
    pane.send(f"printf '<%s>' start; TERM=dumb {DEXTER}; printf '<%s>\\n' end")
    pane.wait_for("\n>")
    pane.send("go")
    pane.wait_for("It is done.\n>")
    pane.send("/model")
    pane.wait_for("Type the start of your choice.")
    pane.send("anthropic")
    pane.wait_for(lambda screen: "scripted-anthropic" in screen.partition("> anthropic")[2])
    pane.press("C-d")
    pane.wait_for(lambda _: b"<end>" in OUTPUT.read_bytes())
    assert "\x1b" not in OUTPUT.read_text().partition("<start>")[2].partition("<end>")[0]


def test_f12_a_pipe_on_either_side_gets_plain_output(new_pane, server):
    server.script("It is **one**.", "It is **two**.")
    pane = new_pane()
    pane.send(f"{DEXTER} Go. | cat > piped; echo go | {DEXTER}")
    pane.wait_for("It is **two**.")
    at_shell(pane)
    assert Path("piped").read_text() == "It is **one**.\n"
