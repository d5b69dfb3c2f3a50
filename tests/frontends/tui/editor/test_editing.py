"""Moving, cutting, undoing, history and `$EDITOR`."""

import json
import random
from pathlib import Path

from dexter.frontends.tui.editor.buffer import Buffer
from dexter.frontends.tui.editor.history import RECALLED_BYTES, History
from dexter.testing import Failure
from tests.support.panes import at_shell, program, wait_for_cursor
from tests.support.requests import user_texts
from tests.support.waiting import wait_until

WHOLE = ["a", " ", "\n", "語", "e\u0301", "👨\u200d👩\u200d👧", "🇯🇵", "[paste #1: 20 lines]"]


def test_f6_no_edit_splits_a_character_or_a_placeholder_and_all_can_be_undone():
    for seed in range(100):
        rng, buffer = random.Random(seed), Buffer()
        for _ in range(60):
            if rng.random() < 0.5:
                buffer.insert(rng.choice(WHOLE))
            else:
                rng.choice(list(buffer.actions.values()))()
            for side in (buffer.text[: buffer.caret], buffer.text[buffer.caret :]):
                for piece in reversed(WHOLE):
                    side = side.replace(piece, "")
                assert side == "", seed
        for _ in range(60):
            buffer.actions["tui.editor.undo"]()
        assert buffer.text == ""


def test_lines_are_edited_with_the_usual_keys(tui, server):
    server.script("Got it.")
    pane = tui()
    pane.type("one two three\nfour")
    pane.press("Up")
    wait_for_cursor(pane, 6, "› one two three")
    pane.press("C-k", "Down", "End", "Space", "C-y", "C-w", "C-w")
    wait_for_cursor(pane, 7, "  four")
    pane.press("C-_", "M-b", "C-u", "Enter")
    pane.wait_for("Got it.")
    assert user_texts(server.requests[0]) == ["one \nthree"]


def test_history_lasts_across_runs_can_be_searched_and_keeps_the_draft(tui, server):
    server.otherwise = "Got it."
    first = tui()
    for number, prompt in enumerate(["fix the parser", "two\nlines", "add tests"], 1):
        first.send(prompt)
        first.wait_for(lambda screen, number=number: screen.count("Got it.") == number)
    first.press("C-d")
    at_shell(first)
    pane = tui()
    pane.type("draft ")
    pane.paste("x\n" * 500)
    pane.press("Up", "Up", "Up")
    pane.wait_for("› fix the parser")
    pane.press("Down", "Down", "Down")
    pane.wait_for("› draft [paste #1: 500 lines]")
    pane.press("Up", "Up", "C-c", "Up")
    pane.wait_for("› [paste #2: 500 lines]")  # the draft that was left behind
    pane.press("Up")
    pane.wait_for("› add tests")
    pane.type("\x03\x12parser\r")
    wait_for_cursor(pane, 16, "› fix the parser")


def test_history_skips_damage_and_is_not_wiped_out_by_one_huge_prompt(agent_dir):
    record = json.dumps({"version": 1, "text": "old", "later": True}).encode()
    (agent_dir / "history.jsonl").write_bytes(b"\xef\xbb\xbf" + record + b'\r\n\xff\n[]\n{"vers')
    history = History()
    history.add("new", keep=True)
    history.add("private", keep=False)
    history.add("x" * RECALLED_BYTES, keep=True)
    assert History().prompts == ["new", "old"]


def test_the_external_editor_has_the_terminal_and_a_failure_keeps_the_prompt(tui, monkeypatch):
    program("edit", 'echo "$1?"; read text; echo "$text" >> "$2"; [ "$text" != no ]', monkeypatch)
    monkeypatch.setenv("EDITOR", "edit --wait")
    pane = tui()
    pane.type("draft \x07")
    pane.wait_for("--wait?")
    pane.send("and more")
    wait_for_cursor(pane, 16, "› draft and more")
    pane.press("C-g")
    pane.wait_for(lambda screen: screen.count("--wait?") == 2)
    pane.send("no")
    pane.wait_for("`edit --wait` exited with 1, so the prompt is unchanged")
    wait_for_cursor(pane, 16, "› draft and more")


def test_f5_a_queue_that_returns_while_the_external_editor_is_open_is_kept(
    tui, server, monkeypatch, agent_dir
):
    program("edit", 'touch open; read text; echo "$text" > "$1"', monkeypatch)
    monkeypatch.setenv("EDITOR", "edit")
    server.script(lambda _: wait_until(Path("open").exists) and Failure(400, "refused"))
    pane = tui("go")
    pane.type("queued\x1b\r\x07")
    wait_until(
        lambda: any(b"refused" in p.read_bytes() for p in agent_dir.glob("sessions/*/*.jsonl"))
    )
    pane.send("edited")
    pane.wait_for("› edited\n\n  queued")


def test_the_history_keeps_nothing_that_follows_login():
    for text in ("/login zai sk-made-up", " /login\nsk-made-up", "/login.html is blank"):
        History().add(text, keep=True)
    assert History().prompts == ["/login.html is blank", "/login"]
