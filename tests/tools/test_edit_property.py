"""An edit changes no byte outside its span, whatever the file holds."""

import random

import pytest

from dexter.testing import Call
from tests.support.tool_calls import edits

FILES = 100
ENCODINGS = ("utf-8", "latin-1", "cp1252", "gbk", "shift_jis", "koi8-r")
ENDINGS = ([b"\n"], [b"\r\n"], [b"\n", b"\r\n"], [b"\n", b"\r\n", b"\r", b"\r\r\n"])
CHARACTERS = "ab  \t'\"-\u2018\u201d\u2014\u00a0\ufb01e\u0301éß中文яж\f\x85\u2028\ufeff\ufffd😀"
NOISE = [byte for byte in range(1, 256) if byte not in b"<>"]
# How a model may write what the file holds.
LOOKALIKES = [("a", "a"), ("\u2019", "'"), ("\u2014", "-"), ("\ufb01", "fi"), ("e\u0301", "é")]


def surroundings(rng, encoding, endings):
    def line():
        if rng.random() < 0.3:
            return bytes(rng.choices(NOISE, k=rng.randrange(12)))
        return "".join(rng.choices(CHARACTERS, k=rng.randrange(12))).encode(encoding, "ignore")

    return b"".join(line() + rng.choice([*endings, b""]) for _ in range(rng.randrange(6)))


def span(rng, number, endings):
    """Bytes of the file that `<` and `>` make unique, and the model's spelling of them."""
    real, written = f"<{number}".encode(), f"<{number}"
    for _ in range(rng.randrange(5)):
        if rng.random() < 0.4:
            real += rng.choice([b"", b" \t"]) + rng.choice(endings[:2])
            written += "\n"
        else:
            held, spelt = rng.choice(LOOKALIKES)
            real, written = real + held.encode(), written + spelt
    return real + b">", written + ">"


def case(rng):
    """A file, its edits and the file after them."""
    encoding, endings = rng.choice(ENCODINGS), rng.choice(ENDINGS)
    before = after = rng.choice([b"#", b"\xef\xbb\xbf"]) + surroundings(rng, encoding, endings)
    pairs = []
    for number in range(rng.randint(1, 4)):
        real, written = span(rng, number, endings)
        new = rng.choice(["", "new", "\\1é", "<0>x"])
        rest = surroundings(rng, encoding, endings)
        before, after = before + real + rest, after + new.encode() + rest
        pairs.append((written, new))
    rng.shuffle(pairs)
    return before, [text for pair in pairs for text in pair], after


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.sampled(1)
async def test_b1_b2_b7_b8_an_edit_changes_no_byte_outside_its_span(tools, project, seed):
    rng = random.Random(seed)
    cases = {str(number): case(rng) for number in range(FILES)}
    for name, (before, _, _) in cases.items():
        (project / name).write_bytes(before)
    calls = [Call("edit", edits(name, *texts)) for name, (_, texts, _) in cases.items()]
    outcomes = await tools.batch(*calls)
    for outcome, (name, (before, texts, after)) in zip(outcomes, cases.items(), strict=True):
        assert (project / name).read_bytes() == after, (before, texts, outcome.text)
