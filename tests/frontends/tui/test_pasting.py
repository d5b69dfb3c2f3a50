"""A large paste is shown as a placeholder, which never reaches anyone else."""

from pathlib import Path

from dexter.frontends.tui.editor.pastes import Pastes
from tests.support.panes import HeldReply, at_shell, program
from tests.support.requests import user_texts
from tests.support.waiting import wait_until

TEXT = "\n".join(f"{n}\t語" for n in range(5000))
SHOWN = "[paste #1: 5,000 lines]"
COMMAND = """
import pathlib

def setup(api):
    async def keep(rest):
        pathlib.Path("kept").write_text(rest)

    api.register_command("keep", keep)
"""


def test_f3_a_paste_is_sent_whole_when_sent_steered_queued_or_recalled(tui, server):
    server.script((reply := HeldReply()).step, "Steered.", "Dequeued.", "Recalled.")
    pane = tui()
    for word, key in [("sent ", "Enter"), ("steered ", "Enter"), ("queued ", "M-Enter")]:
        pane.type(word)
        pane.paste(TEXT)
        pane.wait_for(f"› {word}{SHOWN}")
        pane.press(key)
        wait_until(lambda: server.requests)
    pane.wait_for(f"Steering: steered {SHOWN}")
    reply.write("Sent.")
    reply.end()
    pane.wait_for("Dequeued.")
    pane.press("C-d")
    at_shell(pane)
    again = tui("-c")
    again.press("Up", "Enter")
    again.wait_for("Recalled.")
    words = "sent", "steered", "queued", "queued"
    assert user_texts(server.requests[-1]) == [f"{word} {TEXT}" for word in words]


def test_f3_a_paste_is_whole_in_the_shell_a_command_and_the_editor(tui, server, monkeypatch):
    program("edit", 'cp "$1" seen; printf " edited\\n" >> "$1"', monkeypatch)
    monkeypatch.setenv("EDITOR", "edit")
    Path("keep.py").write_text(COMMAND)
    server.script("Got it.")
    pane = tui("-e", "./keep.py")
    for before, after in [("!!printf %s '", "' > ran\r"), ("/keep ", "\r"), ("", "\x07")]:
        pane.type(before)
        pane.paste(TEXT)
        pane.type(after)
    pane.wait_for("[paste #2")
    pane.press("Enter")
    pane.wait_for("Got it.")
    assert [Path(name).read_text() for name in ("ran", "kept", "seen")] == [TEXT] * 3
    assert user_texts(server.requests[0]) == [f"{TEXT} edited"]


def test_f3_a_small_paste_stays_editable_without_its_colours(tui, server):
    server.script("Got it.")
    pane = tui()
    pane.paste("one\n\t\x1b[31mtwo\x1b[0m\n")
    pane.wait_for("› one\n      two\n")
    pane.send("three")
    pane.wait_for("Got it.")
    assert user_texts(server.requests[0]) == ["one\n\ttwo\nthree"]


def test_f3_a_placeholder_in_a_long_prompt_that_is_put_back_is_still_expanded():
    pastes = Pastes()
    typed = "line\n" * 300
    assert pastes.expand(pastes.recollapse(typed + pastes.collapse(TEXT))) == typed + TEXT


def test_f3_a_recalled_command_with_a_paste_is_still_a_command():
    assert [Pastes().recollapse(lead + TEXT) for lead in ("!!", "/keep ")] == [
        f"!!{SHOWN}",
        f"/keep {SHOWN}",
    ]


def test_f3_a_paste_that_quotes_a_placeholder_stays_as_it_is():
    pastes = Pastes()
    quoting = pastes.collapse(TEXT) + "\n." * 20
    assert pastes.expand(pastes.collapse(quoting)) == quoting
