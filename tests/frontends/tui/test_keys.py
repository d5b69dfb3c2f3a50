import random

import pytest

from dexter.frontends.tui import keys
from dexter.frontends.tui.keys import Key, KeyParser, Paste, Report, Typed
from tests.support.requests import user_texts

MEANINGS = {
    "\r": Key("enter"),
    "\n": Key("ctrl+j"),
    "\x1b\r": Key("alt+enter"),
    "\x1b[13;2u": Key("shift+enter"),
    "\x1b[27;2;13~": Key("shift+enter"),
    "\x1b[13;66u": Key("shift+enter"),  # Caps Lock
    "\x1b[13;130:1u": Key("shift+enter"),  # Num Lock
    "\x1b[13;2:3u": None,  # a release
    "\x1b[1;1:3A": None,
    "\x1b[57441;2u": None,  # Shift alone
    "\x1b[57414u": Key("enter"),  # the keypad's
    "\x1b[27u": Key("escape"),
    "\x1b[99;5u": Key("ctrl+c"),
    "\x1b[1089::99;5u": Key("ctrl+c"),  # in a Russian layout
    "\x1b[99::105;5u": Key("ctrl+c"),  # in Dvorak
    "\x1b[112:80;6u": Key("shift+ctrl+p"),
    "\x1b[A": Key("up"),
    "\x1bOA": Key("up"),
    "\x1b[1;3A": Key("alt+up"),
    "\x1b\x1b[A": Key("alt+up"),
    "\x1b[3~": Key("delete"),
    "\x1b[Z": Key("shift+tab"),
    "\x1b\x7f": Key("alt+backspace"),
    "\x1f": Key("ctrl+-"),
    "\x1b[?62;4c": None,
    "\x1b]11;rgb:0/0/0\x1b\\": Report("11;rgb:0/0/0"),
    "\x1b[200~a\r\n\t語\x1b[A\rb\x1b[201~": Paste("a\n\t語\x1b[A\nb"),
    "語": Typed("語"),
    "😀": Typed("😀"),
}


@pytest.mark.parametrize("sequence", MEANINGS, ids=ascii)
def test_f9_each_spelling_of_a_key_is_understood(sequence):
    assert KeyParser().feed(sequence.encode()) == list(filter(None, [MEANINGS[sequence]]))


def test_f10_keys_mean_the_same_wherever_the_reads_are_cut():
    for seed in range(300):
        rng = random.Random(seed)
        sequences = rng.choices(list(MEANINGS), k=12)
        data, parser, found = "\t".join(sequences).encode(), KeyParser(), []
        while data:
            size = rng.choice([1, 1, 2, 5, 100])
            found += parser.feed(data[:size])
            data = data[size:]
        assert [one for one in found if one != Key("tab")] == [
            MEANINGS[sequence] for sequence in sequences if MEANINGS[sequence]
        ]
        assert not parser.waiting


def test_f10_a_lone_escape_is_a_key_only_when_nothing_follows():
    parser = KeyParser()
    assert parser.feed(b"\x1b") == []
    assert parser.flush() == [Key("escape")]


def test_f10_noise_never_breaks_the_parser():
    parts = [b"\x1b", b"[", b"]", b"O", b";", b":", b"u", b"~", b"5", b"9999999", b"200", b"\xff"]
    for seed in range(2000):
        parser = KeyParser()
        parser.feed(b"".join(random.Random(seed).choices(parts, k=12)))
        parser.flush()
        assert parser.feed(b"\r") == [Key("enter")]


def test_f3_a_paste_past_the_limit_is_refused_and_keys_go_on():
    parser = KeyParser()
    parser.feed(b"\x1b[200~" + b"x" * (keys.MAX_PASTE_CHARS + 1))
    assert parser.feed(b"\x1b[201~\r") == [Paste("", too_large=True), Key("enter")]


def test_f9_f10_a_whole_exchange_may_arrive_in_one_read_or_in_pieces(tui, server):
    server.script("First.", "Second.")
    pane = tui()
    pane.type("a\nb\x1b[13;2uc\x1b[27;2;13~d\\\rf\x1b[De\r")
    pane.wait_for("First.")
    for piece in ["x\x1b[200~one\r", "two\x1b[2", "01~", "\r"]:
        pane.type(piece)
    pane.wait_for("Second.")
    assert user_texts(server.requests[-1]) == ["a\nb\nc\nd\nef", "xone\ntwo"]
