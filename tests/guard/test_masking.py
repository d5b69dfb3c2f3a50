"""The masker. Every value here is made up."""

import base64
import json
import random
import string
import textwrap
from urllib.parse import quote, quote_plus

import pytest

from dexter.guard.masking import Masker, Stream, marker

VALUE = 'p@ss/w0rd "ü" <&>~~~???+\\x'
MARK = marker("A")
SEEDS = range(300)


def streamed(masker, data, rng):
    stream, out, at = Stream(masker), b"", 0
    while at < len(data):
        size = rng.choice([1, 1, 2, 3, 7, 50])
        out, at = out + stream.feed(data[at : at + size]), at + size
    return out + stream.feed(b"", final=True)


@pytest.mark.parametrize(
    "form",
    [
        VALUE,
        json.dumps(VALUE)[1:-1],
        json.dumps(VALUE, ensure_ascii=False)[1:-1],
        r"p@ss\/w0rd \"\u00fc\" <&>~~~???+\\x",
        r"p@ss/w0rd \"ü\" \u003c\u0026\u003e~~~???+\\x",
        quote(VALUE),
        quote(VALUE, safe=""),
        quote_plus(VALUE),
        "p%40ss%2fw0rd%20%22%c3%bc%22%20%3c%26%3e~~~%3f%3f%3f%2b%5cx",
    ],
)
def test_each_form_becomes_the_marker_and_its_surroundings_stay(form):
    assert Masker({VALUE: "A"}).mask(f"é = {form} \n\ud800") == f"é = {MARK} \n\ud800"


def test_base64_is_masked_at_any_alignment_width_and_chunking():
    for seed in SEEDS:
        rng = random.Random(seed)
        value = "".join(rng.choices(string.printable[:94] + "é☃", k=rng.randint(8, 90)))
        before, after = rng.randbytes(rng.randrange(40)), rng.randbytes(rng.randrange(40))
        encode = rng.choice([base64.b64encode, base64.urlsafe_b64encode])
        digits, width = encode(before + value.encode() + after), rng.choice([4, 64, 76, 1000])
        lines = [digits[at : at + width] for at in range(0, len(digits), width)]
        text = rng.choice([b"\n", b"\r\n", b"\n    "]).join(lines)
        head, tail = streamed(Masker({value: "A"}), text, rng).split(MARK.encode())
        assert text.startswith(head) and text.endswith(tail), seed
        # At most one digit at each end shares its bits with the value.
        assert len(b"".join(head.split())) * 6 < len(before) * 8 + 6, seed
        assert len(b"".join(tail.split()).rstrip(b"=")) * 6 < len(after) * 8 + 12, seed


def test_overlapping_values_are_masked_whole_however_the_chunks_fall():
    for seed in SEEDS:
        rng = random.Random(seed)
        values = ["".join(rng.choices("01", k=rng.randint(8, 12))) for _ in range(3)]
        pieces = [*values, *(value[: rng.randrange(8)] for value in values), "0", "1", "\n", " ."]
        text = "".join(rng.choices(pieces, k=30))
        masker = Masker(dict(zip(values, "ABC", strict=True)))
        whole = masker.mask(text)
        assert streamed(masker, text.encode(), rng).decode() == whole, seed
        solid = "".join(text.split())
        covered = {
            at + offset
            for value in values
            for at in range(len(solid))
            if solid.startswith(value, at)
            for offset in range(len(value))
        }
        innocent = [char for at, char in enumerate(solid) if at not in covered]
        assert [char for char in whole if char in "01."] == innocent, seed


def test_h5_text_without_a_value_passes_byte_for_byte():
    masker = Masker({VALUE: "A"})
    for seed in SEEDS:
        rng = random.Random(seed)
        pieces = [VALUE.encode()[:-1] + b".", b"sk-abcdef0123456789", b" \r\n", rng.randbytes(9)]
        data = b"".join(rng.choices(pieces, k=9)) + VALUE.encode()[:9]
        assert streamed(masker, data, rng) == data, seed


def test_a_key_of_several_lines_is_masked_indented_and_line_by_line():
    body = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(144)).decode(), 64)
    lines = ["-----BEGIN MADE UP KEY-----", *body, "-----END MADE UP KEY-----"]
    mask = Masker({"\n".join(lines): "A"}).mask
    assert mask("key: |\r\n  " + "\r\n  ".join(lines) + "\r\n") == f"key: |\r\n  {MARK}\r\n"
    assert mask(f"key.pem:3:{body[1]}\n") == f"key.pem:3:{MARK}\n"
    assert mask(lines[0]) == lines[0]


def test_only_a_short_start_is_released_and_the_rest_is_still_masked():
    stream = Stream(Masker({"yellow-0123456789": "A"}))
    assert (stream.feed(b"ready\n"), stream.release(), stream.release()) == (b"read", b"y\n", b"")
    assert (stream.feed(b"ellow"), stream.release()) == (b"", b"")
    assert stream.feed(b"-0123456789.") == f"{MARK}.".encode()


def test_endless_blanks_after_a_start_are_not_held_for_ever():
    stream = Stream(Masker({VALUE: "A"}))
    chunks = [b"p@ss/", *[b"\n" * 65536] * 20]
    assert b"".join(map(stream.feed, chunks)) == b"".join(chunks)


def test_every_string_of_a_json_value_is_masked():
    masked = Masker({VALUE: "A"}).mask_data({VALUE: [1, None, {"a": VALUE}]})
    assert masked == {MARK: [1, None, {"a": MARK}]}
