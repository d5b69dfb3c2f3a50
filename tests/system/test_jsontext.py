import json

import msgspec
import pytest

from dexter.ai.messages import Text, Thinking
from dexter.system import jsontext

BLOCKS = msgspec.json.Decoder(list[Text | Thinking])


def test_a_lone_surrogate_survives_in_signed_thinking_and_nowhere_else():
    blocks = [Thinking("a\ud83d", "signed"), Thinking("b\ud83d"), Text("c\ud83d")]
    assert jsontext.decode(jsontext.encode(blocks), BLOCKS) == [
        Thinking("a\ud83d", "signed"),
        Thinking("b\ufffd"),
        Text("c\ufffd"),
    ]


def test_data_that_only_mentions_a_signature_is_made_well_formed():
    given = {"thinkingSignature": "x", "content": "\ud83d", "\udc00": ["\ud83d"]}
    assert jsontext.loads(json.dumps(given)) == {
        "thinkingSignature": "x",
        "content": "\ufffd",
        "\ufffd": ["\ufffd"],
    }


def test_a_raw_line_break_in_a_string_is_accepted():
    assert jsontext.loads('"a\nb"') == "a\nb"


@pytest.mark.parametrize(
    "data",
    [b"", b"[", b"[NaN]", b'["\xff"]', b"[" * 100_000, b"[" + b"9" * 5000 + b"]", b"[] []"],
    ids=["empty", "cut", "NaN", "not UTF-8", "deep", "long number", "two values"],
)
def test_whatever_is_not_json_is_a_value_error(data):
    with pytest.raises(ValueError):
        jsontext.loads(data)
    with pytest.raises(ValueError):
        jsontext.decode(data, BLOCKS)
