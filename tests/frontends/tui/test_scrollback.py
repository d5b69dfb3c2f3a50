"""What the terminal holds after long replies and resizes."""

import re
from pathlib import Path

import pytest

from dexter.testing import Reply
from tests.support.command import DEXTER
from tests.support.panes import HeldReply, at_shell, counts, idle, resize, wait_for_cursor

OUTPUT = Path("../output")
SIZES = [(50, 24), (100, 24), (100, 14), (41, 30), (80, 24)]
HINT = "› Ask for anything · / commands · @ files · ! shell"


def words(letter, count):
    return [f"{letter}{n:03}" for n in range(count)]


def assert_each_once(pane, letter, count):
    assert counts(pane, rf"{letter}\d\d\d") == dict.fromkeys(words(letter, count), 1), (
        pane.everything()
    )


@pytest.fixture
def used(tui, server):
    """A pane whose screen is full of an earlier reply."""
    server.script("\n\n".join(f"{word} " + "text " * 13 for word in words("r", 30)))
    pane = tui()
    pane.record(OUTPUT)
    pane.send("go")
    pane.wait_for("r029")
    idle(pane)
    return pane


def test_f1_f12_a_long_reply_is_printed_once_in_synchronised_frames(new_pane, server):
    text = "\n".join(f"- {word}" for word in words("r", 500))
    server.script(Reply(text, piece_chars=40, pause_seconds=0.002))
    pane = new_pane()
    pane.record(OUTPUT)
    pane.run("echo", "earlier" + "-output")
    pane.run(DEXTER, "go")
    pane.wait_for("r499")
    idle(pane)
    assert pane.show("mouse_any_flag") == pane.show("alternate_on") == "0"
    pane.press("C-d")
    at_shell(pane)
    assert re.findall(r"r\d\d\d", pane.everything()) == words("r", 500)
    assert "\nearlier-output\n" in pane.everything()
    assert not counts(pane, "interrupts|Ask for anything|context ")
    raw = OUTPUT.read_text()
    assert not re.search(r"\x1b\[[23]J|\x1bc|\x1b\[\?100\dh", raw)
    frames = re.findall(r"(?s)\x1b\[\?2026h(.*?)\x1b\[\?2026l", raw)
    assert len(frames) == raw.count("\x1b[?2026h")
    assert set(re.findall(r"r\d\d\d", "".join(frames))) == set(words("r", 500))
    assert not re.search(r"r\d\d\d", re.sub(r"(?s)\x1b\[\?2026h.*?\x1b\[\?2026l", "", raw))


def test_f8_resizing_while_idle_repaints_only_the_live_area(used):
    before = OUTPUT.stat().st_size
    for size in SIZES:
        resize(used, *size)
        assert_each_once(used, "r", 30)
        assert counts(used, "Ask for|context ") == {"Ask for": 1, "context ": 1}
    assert b"r029" not in OUTPUT.read_bytes()[before:]
    wait_for_cursor(used, 2, HINT)


def test_f8_resizing_during_a_stream_loses_and_repeats_nothing(used, server):
    server.script((reply := HeldReply()).step)
    used.send("more")
    for step, size in enumerate(SIZES):
        part = words("s", 100)[step * 20 : step * 20 + 20]
        reply.write(f"\n\n{' '.join(part)} ")
        used.wait_for(part[-1])
        resize(used, *size)
    reply.end()
    idle(used)
    assert_each_once(used, "r", 30)
    assert_each_once(used, "s", 100)
    assert not counts(used, "interrupts|steers")


@pytest.mark.long
def test_f8_resizing_with_a_long_draft_leaves_no_copy_of_it(used):
    used.type(" ".join(words("d", 300)))
    used.wait_for("d299")
    for size in SIZES:
        resize(used, *size)
        assert set(counts(used, r"d\d\d\d").values()) == {1}, used.everything()
    used.press("C-c")
    used.wait_for(HINT)
    assert not counts(used, r"d\d\d\d")
    assert_each_once(used, "r", 30)


@pytest.mark.long
def test_f8_resizing_with_the_viewer_open_repaints_it_and_keeps_the_scrollback(used):
    used.type("draft " * 30)
    used.press("C-o")
    used.wait_for(" closes · ")
    for columns, rows in [*SIZES, (45, 20)]:
        resize(used, columns, rows)
        shown = used.wait_for("r029").split("\n")
        assert "PgUp" in shown[rows - 1]
    used.type("more")
    used.wait_for("draft more")
    assert_each_once(used, "r", 30)
    assert counts(used, "draft|context |PgUp") == {"draft": 30, "context ": 1}


def test_f8_a_window_that_shrinks_and_grows_at_once_gets_its_footer_back(used):
    used.command("resize-window", "-y", "20", ";", "resize-window", "-y", "24")
    used.wait_for("context ")
    assert_each_once(used, "r", 30)
