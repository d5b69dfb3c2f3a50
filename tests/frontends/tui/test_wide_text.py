"""Characters that are not one cell wide, and windows that are hardly wider."""

import random

from wcwidth import wcswidth

from dexter.frontends.tui.editor.layout import Layout
from dexter.frontends.tui.lines import clean, clip, fold, line, wrap
from tests.support.command import DEXTER
from tests.support.panes import counts, cursor, wait_for_cursor
from tests.support.requests import user_texts

FAMILY, FLAG, ACCENTED, HEART = "👨\u200d👩\u200d👧", "🇯🇵", "e\u0301", "❤\ufe0f"
PIECES = ["a", "word", " ", "  ", "\t", "漢", "한글", FAMILY, FLAG, ACCENTED, HEART, "👍🏽"]


def samples():
    for seed in range(200):
        rng = random.Random(seed)
        yield rng.choices(PIECES, k=rng.randrange(40)), rng.randrange(4, 30)


def test_f6_no_row_is_wider_than_the_window_and_no_character_is_lost():
    for pieces, cells in samples():
        text = "".join(pieces)
        wrapped, folded = wrap([(text, "")], cells), fold(line(text), cells)
        for row in [*wrapped, *folded, clip(line(text), cells)]:
            assert wcswidth(row.text) <= cells
        assert "".join(row.text for row in folded) == clean(text)
        assert "".join(row.text for row in wrapped).replace(" ", "") == "".join(text.split())
        assert sum(row.text.count(FAMILY) for row in wrapped) == pieces.count(FAMILY)


def test_f6_every_caret_position_has_a_cell_of_its_own():
    for pieces, cells in samples():
        layout = Layout(text := "".join(pieces), cells)
        assert "".join(row for _, row in layout.rows) == text
        assert all(wcswidth(clean(row)) <= cells for _, row in layout.rows)
        for count in range(len(pieces) + 1):
            offset = len("".join(pieces[:count]))
            assert layout.offset(*layout.place(offset)) == offset


def test_f6_f7_keys_edit_whole_characters_and_the_real_cursor_follows(tui, server):
    server.script("ok")
    pane = tui()
    pane.type(f"日本語{ACCENTED}")
    wait_for_cursor(pane, 9, f"› 日本語{ACCENTED}")
    pane.press("Left", "Left")
    wait_for_cursor(pane, 6, f"› 日本語{ACCENTED}")
    pane.press("End")
    pane.type(f"{FAMILY}{FLAG}{HEART}{FLAG}x")
    pane.press("Left", "BSpace", "Left", "Left", "BSpace", "End", "Enter")
    pane.wait_for("\nok")
    assert user_texts(server.requests[0]) == [f"日本語{ACCENTED}{FLAG}{HEART}x"]


def test_f7_the_cursor_is_at_the_caret_however_the_terminal_measures_emoji(tui, new_pane):
    text = f"{FAMILY} {HEART} {FLAG} 👍🏽 end"
    ruler = new_pane()
    ruler.send(f"clear; printf '%s' '› {text}'; read")
    ruler.wait_for(lambda screen: screen.startswith("›") and "end" in screen)
    pane = tui()
    pane.type(text)
    wait_for_cursor(pane, *cursor(ruler))


def test_f7_the_cursor_is_at_the_caret_in_a_dialog(tui):
    pane = tui()
    pane.type("\x12検索")
    wait_for_cursor(pane, 6, "› 検索")
    assert pane.show("cursor_flag") == "1"


def test_f6_twenty_columns_are_enough(new_pane, server, agent_dir):
    server.script(f"{'漢字' * 30}\n\n```\n\tcode {'x' * 40}\n```\n\n{FLAG * 15} last")
    pane = new_pane(20, 12)
    pane.run(DEXTER)
    pane.wait_for("Dexter ")
    pane.type("語" * 12)
    wait_for_cursor(pane, 10, "  語語語語")
    pane.press("Enter")
    pane.wait_for("last")
    pane.type("/")
    pane.wait_for("/help")
    pane.press("C-c")
    pane.wait_for("› Ask")
    assert counts(pane, "語|漢|字|x{40}|› Ask") == {
        "語": 12,
        "漢": 30,
        "字": 30,
        "x" * 40: 1,
        "› Ask": 1,
    }
    assert not (agent_dir / "debug.log").exists()
