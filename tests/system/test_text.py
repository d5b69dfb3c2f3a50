import random

import pytest

from dexter.system.text import byte_length, one_line, printable, well_formed


def test_surrogates_are_joined_or_replaced():
    assert well_formed("\ud83d\ude00 \ud83d é \udce9") == "😀 \ufffd é \ufffd"


def test_c9_an_unfinished_sequence_takes_no_more_than_its_line():
    assert printable("a\x1b]0;title\nb\x1b") == "a\nb"


@pytest.mark.parametrize("seed", range(3))
def test_c9_no_control_character_survives(seed):
    text = "".join(random.Random(seed).choices("\x1b\x1b[]P;0m\\\x07\x9b\r\0\x7f\n\té", k=20_000))
    cleaned = printable(text)
    assert cleaned.replace("\n", "").replace("\t", "").isprintable()
    assert cleaned.count("\n") == text.count("\n")


def test_an_excerpt_is_one_short_line():
    assert one_line(" a\n\x1b[1mb\t\udce9 ") == "a b \ufffd"
    assert one_line("word " * 1000, 7) == "word w…"


def test_length_is_counted_in_utf8():
    assert [byte_length(text) for text in ("ab", "é😀")] == [2, 6]
