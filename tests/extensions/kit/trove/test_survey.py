"""`dexter build` points its survey to the tool when that can be used."""

import pytest

import dexter
from dexter.autonomy.build import opening
from dexter.system import extras
from dexter.testing import Call
from tests.support import builds
from tests.support.repos import commit
from tests.support.trove import SHOP


@pytest.mark.parametrize("flags", [(), ("--exclude-tools", "trove_query")], ids=["on", "excluded"])
@pytest.mark.sampled(1)
def test_a_builds_survey_is_told_of_the_tool_and_can_call_it(server, flags):
    commit(".", SHOP)
    builds.goal()
    look = Call("use_tool", {"name": "trove_query", "arguments": {}})
    server.otherwise = model = builds.Builder(clarify=lambda ask: [look, *model.honest(ask)])
    done = builds.build("--step", *flags)
    assert model.steps() == ["clarify"], done.stderr
    assert ("`trove_query`" in model.asks[0].prompt) == (not flags)
    assert ("shop/tax.py: priceWithTax:1" in server.requests[1].body.decode()) == (not flags)


def test_it_is_not_told_without_the_extension_or_the_extra(monkeypatch):
    assert not opening._has_trove(dexter.Options(discover_extensions=False))
    assert opening._has_trove(dexter.Options(discover_extensions=False, extensions=["builtin:kit"]))
    monkeypatch.setattr(extras, "GRAMMARS", ("tree_sitter_nonesuch",))
    assert not opening._has_trove(dexter.Options())
