"""The check against the vendors' types is an oracle too, so it is shown to refuse."""

import copy

import pytest

from dexter.ai.messages import ToolSpec, UserMessage
from dexter.ai.model import Model
from dexter.ai.prompt import Prompt
from dexter.ai.request import Drafter
from dexter.ai.wire import PROTOCOLS, Tuning
from tests.support import vendor_types

FREE_FORM = ("parameters", "input_schema", "parametersJsonSchema", "json")
"""These hold a tool's schema, which may say anything."""


def objects(value):
    if isinstance(value, dict):
        yield value
        value = [item for name, item in value.items() if name not in FREE_FORM]
    for item in value if isinstance(value, list) else ():
        yield from objects(item)


@pytest.mark.parametrize("api", [api for api in PROTOCOLS if api != "pi-messages"])
def test_an_unknown_field_is_refused_at_any_depth(api):
    model = Model(id="m", provider="p", api=api, base_url="http://127.0.0.1", reasoning=True)
    prompt = Prompt(
        "Be brief.", (ToolSpec("ls", "List.", {"type": "object"}),), [UserMessage("hi")]
    )
    body = Drafter().draft(model, prompt, Tuning("high")).payload()
    vendor_types.validate(api, body)
    places = range(len(list(objects(body))))
    assert len(places) >= 5
    for place in places:
        spoilt = copy.deepcopy(body)
        list(objects(spoilt))[place]["surplus"] = 1
        with pytest.raises(Exception, match="surplus"):
            vendor_types.validate(api, spoilt)
