"""What the conversation looks like, in a real terminal."""

import os
import re
import shlex
import subprocess

import pytest

from dexter.testing import Call, Failure, Raw, Reply, ScriptedServer
from scripts.peers import PI_OFFLINE
from tests.support.peers import program

WAIT = "until [ -e go ]; do sleep 0.02; done"
CODES = "\x1b]2;EVIL\a\x1b[31;41m\x1b[2J\x9b5m\x1bP1$r\x1b\\\x08\x0e"
MARKUP = "[/srv/x] [bold]b[/] <b>&"


@pytest.fixture
def extension(agent_dir):
    def write(source):
        (agent_dir / "extensions").mkdir()
        (agent_dir / "extensions" / "mine.py").write_text(f"from dexter import *\n{source}")

    return write


def ask(pane, prompt, answer):
    pane.send(prompt)
    pane.wait_for(lambda screen: answer in screen and "interrupts" not in screen)
    return pane.everything()


def test_a_tool_shows_live_output_and_the_viewer_has_all_of_it(tui, server, project):
    server.script(Call("bash", {"command": f"seq 101 160; {WAIT}; exit 3"}), "Over.")
    pane = tui()
    pane.send("run")
    screen = pane.wait_for("  … 55 earlier lines (ctrl+o)\n  156\n  157\n  158\n  159\n  160\n")
    assert re.search(r"\n[⠀-⣿] Running bash · \d+s · esc interrupts\n", screen)

    pane.press("C-o")
    assert "  140\n" in pane.wait_for(" closes · ")
    pane.press("Home")
    pane.wait_for("  101\n  102\n")
    pane.press("PageDown")
    pane.wait_for(lambda screen: "  125\n" in screen and "  101\n" not in screen)
    pane.press("End")
    (project / "go").touch()
    pane.wait_for("  160\n  [exit code 3]\n\nOver.")
    pane.press("C-o")
    pane.wait_for("Ask for anything")
    shown = pane.everything()
    assert "✗ $ seq 101 160" in shown
    assert (shown.count("  160\n"), shown.count("  140\n"), shown.count("Over.")) == (1, 0, 1)


def test_file_tools_show_what_changed(tui, server, project):
    (project / "a.py").write_text(f"one\nvalue = '{'x' * 40}' + old\nthree\n")
    server.script(
        Call("read", {"path": str(project / "a.py")}),
        Call("edit", {"path": "a.py", "edits": [{"oldText": "old", "newText": "new"}]}),
        Call("write", {"path": "b.py", "content": "".join(f"n = {n}\n" for n in range(9))}),
        Call("edit", {"path": "a.py", "edits": [{"oldText": "absent", "newText": "x"}]}),
        "Over.",
    )
    shown = re.sub(r" · \d+s\n", "\n", ask(tui(columns=50), "go", "Over."))
    assert (
        "✓ read a.py · 3 lines\n✓ edit a.py\n  1   one\n"
        f"  2 - value = '{'x' * 35}\n      xxxxx' + old\n"
        f"  2 + value = '{'x' * 35}\n      xxxxx' + new\n  3   three\n\n"
        "✓ write b.py\n  n = 0\n  n = 1\n  n = 2\n  n = 3\n  n = 4\n  … 4 more lines (ctrl+o)\n"
    ) in shown
    reason = server.requests[-1].json["messages"][-1]["content"]
    assert " ".join(reason.split()) in " ".join(shown.partition("✗ edit a.py")[2].split())


def test_thinking_comes_first_and_can_be_folded(tui, server, model):
    server.script(Reply("One.\nTwo.", thinking="Open thought"), Reply("Three.", thinking="Hidden"))
    pane = tui("--model", model)
    assert "Open thought\n\nOne.\nTwo." in ask(pane, "first", "Two.")
    pane.press("C-t")
    shown = ask(pane, "second", "Three.")
    assert re.search(r"Thought( for \d+s)? \(ctrl\+o\)\n\nThree\.", shown)
    assert "Hidden" not in shown
    pane.press("C-o")
    pane.wait_for("Hidden\n\nThree.")


def test_retries_and_compaction_are_visible(tui, server, settings):
    settings(compaction={"keepRecentTokens": 10})
    server.script(Failure(503, "Busy."), "word " * 300 + "First.", "Second.")
    server.script(
        Raw([], then="hang"), "The **gist**.", Failure(429, "Slow", {"retry-after": "50"})
    )
    pane = tui()
    assert re.search(r"Busy; retry 1 of \d+\.", ask(pane, "one", "First."))
    ask(pane, "two", "Second.")
    pane.send("/compact")
    pane.wait_for(lambda screen: "Compacting · " in screen and len(server.requests) == 4)
    pane.press("Escape")
    pane.wait_for("Interrupted.")
    assert re.search(r"Compacted from \S+ to about \S+ tokens", ask(pane, "/compact", "Compacted"))
    pane.send("three")
    pane.wait_for(lambda screen: re.search(r"Retrying in \d+s", screen))
    pane.press("C-o")
    pane.wait_for("The gist.")


def test_f2_outside_text_is_literal_and_its_codes_never_reach_the_terminal(
    tui, server, project, extension, tmp_path
):
    extension(f"""
async def run(arguments, context):
    return "tool:" + {CODES + MARKUP!r}

def setup(api):
    def start(_):
        api.ui.set_status("a", "status:" + {CODES!r})
        api.ui.set_widget("a", ["widget:" + {CODES!r}])
        api.notify("notice:" + {CODES + MARKUP!r})
    api.on(hooks.SessionStart, start)
    api.register_tool(Tool("mine", "Mine.", {{"type": "object"}}, run))
    api.register_renderer("mine", call=lambda _: "call:" + {CODES + MARKUP!r})
""")
    (project / f"name{CODES}").write_text(f"a{CODES}\n")
    places = "{0}- {0}x\n# {0}\n|a{0}|\n|-|\n|&#27;[41m[a](&#27;[41m)|\n```py{0}\n{0}\n```\n"
    server.script(
        Reply(calls=[Call("mine"), Call(f"none{CODES}")], thinking=f"thought:{CODES}{MARKUP}"),
        Call("edit", {"path": f"name{CODES}", "edits": [{"oldText": "a", "newText": "b"}]}),
        Call("write", {"path": f"new{CODES}.py", "content": CODES}),
        Call("bash", {"command": f"ls; cat name* # {CODES}"}),
        Reply(f"{places.format(CODES)}model:{CODES}{MARKUP}", piece_chars=3),
        Failure(400, f"error:{CODES}{MARKUP}"),
    )
    raw = tmp_path / "raw"
    pane = tui(columns=120, rows=80)
    pane.command("pipe-pane", f"cat > {shlex.quote(str(raw))}")
    ask(pane, "go", "model:")
    shown = ask(pane, "again", "error:")
    for source in ("notice", "thought", "call", "tool", "model", "error"):
        assert re.search(rf"{source}:(5m)?{re.escape(MARKUP)}", shown), source
    pane.press("C-o")
    pane.wait_for(lambda _: b" closes" in raw.read_bytes())
    assert not re.search(
        "\x1b]2|41m\x1b\\[2J|\x1b\\[(31;)?41m|\x1bP|[\x9b\x08\x0e]", raw.read_text(errors="ignore")
    )
    assert "EVIL" not in pane.show("pane_title")


def test_f2_a_fault_in_drawing_does_not_end_the_turn(tui, server, extension, agent_dir):
    extension("""
from dexter.frontends.tui.transcript import tool_row

def setup(api):
    tool_row.highlighted = lambda *_: [][0]
    api.register_renderer("read", call=lambda _: 1 / 0)
    api.register_renderer("bash", call=lambda a: "own " + a["command"], result=lambda r: "a\\nb")
""")
    server.script(
        Call("write", {"path": "a.py", "content": "x"}),
        Call("read", {"path": "a.py"}),
        Call("bash", {"command": "true"}),
        "Over.",
    )
    shown = ask(tui(columns=200), "go", "Over.")
    assert shown.count("A part of the output cannot be shown: IndexError") == 1
    assert shown.count("failed to show read: ZeroDivisionError") == 1
    assert "✓ read a.py" in shown
    assert re.search(r"✓ \$ own true.*\n  a\n  b\n", shown)
    (agent_dir / "debug.log").unlink()


def test_f12_long_code_can_be_selected_as_it_was_written(tui, server):
    code = f"if x:\n    call({', '.join(map(str, range(40)))})"
    server.script(Reply(f"1. Do:\n\n   ```py\n   {code.replace('    ', '       ')}\n   ```\nOver."))
    assert f"\n{code}\n" in ask(tui(columns=40), "go", "Over.")


def test_a_resumed_session_looks_as_it_did(tui, server, project):
    (project / "a").write_text("old\n")
    edit = Call("edit", {"path": "a", "edits": [{"oldText": "old", "newText": "new"}]})
    server.script(Reply("Look.", [edit, Call("bash", {"command": "false"})], thinking="Hm."))
    server.script("| a |\n|---|\n| b |\n\nOver.", Reply("Cut short\n" * 500, pause_seconds=0.1))
    first = tui()
    ask(first, "!seq 11 19", "19")
    ask(first, "go", "Over.")
    first.send("more")
    first.wait_for("Cut short")
    first.press("Escape")
    first.wait_for("Interrupted.")
    before = first.everything()
    first.send("/quit")
    first.wait_for(lambda screen: screen.rstrip().endswith("shell$"))
    second = tui("-c")
    second.wait_for("Interrupted.")

    def conversation(shown):
        return re.sub(
            r" · \d+s\n", "\n", shown[shown.index("✓ $ seq") : shown.index("Interrupted")]
        )

    assert conversation(second.everything()) == conversation(before)


@pytest.mark.long
def test_a_long_session_of_pis_is_replayed(tui, project, tmp_path):
    (project / "a.py").write_text("one\nold\n")
    edit = Call("edit", {"path": "a.py", "edits": [{"oldText": "old", "newText": "new"}]})
    reads = Reply(calls=[Call("read", {"path": "a.py"})] * 45)
    last = Reply("Look.", [edit, Call("bash", {"command": "echo ran"})], thinking="Hm.")
    path = tmp_path / "pi.jsonl"
    with ScriptedServer(reads, last, "**Over.**") as theirs:
        theirs.install(tmp_path / "home" / ".pi" / "agent")
        argv = [program("pi"), "--model", "scripted/model", "--session", path, "-p", "from pi"]
        subprocess.run(argv, env=os.environ | PI_OFFLINE, input=b"", check=True, timeout=100)
    pane = tui("--session", path)
    pane.wait_for(
        "Hm.\n\nLook.\n\n✓ edit a.py\n   1 one\n  -2 old\n  +2 new\n\n✓ $ echo ran\n  ran"
    )
    assert "… 11 earlier parts (ctrl+o)" in pane.everything()
    pane.press("C-o", "Home")
    pane.wait_for("› from pi\n\n✓ read a.py")
