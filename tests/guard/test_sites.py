"""The verdicts on reaching a site and on acting in a page. Nothing connects."""

import pytest

from dexter.guard.effects import Operates, Visits
from dexter.guard.permissions import Permissions
from dexter.guard.places import Places
from dexter.guard.settings import PermissionSettings

SITE = "https://shop.example:8443"
PUBLIC, PRIVATE = Visits(SITE), Visits(SITE, "a private address")
OURS, THEIRS, PAYING = Operates(SITE, False), Operates(SITE, True), Operates(SITE, True, "pay")


@pytest.fixture
def verdict(project):
    def judge(effect, **settings):
        permissions = Permissions(Places(project), PermissionSettings(**settings), dict, None)
        concerns = permissions.judge_more("tool", [effect], read_only=False)
        return "deny" if any(one.denied for one in concerns) else "ask" if concerns else "run"

    return judge


@pytest.mark.parametrize(
    ("effect", "expected"),
    [
        (PUBLIC, "run run run run"),
        (PRIVATE, "ask ask ask run"),
        (OURS, "deny ask run run"),
        (THEIRS, "deny ask ask run"),
        (PAYING, "deny ask ask ask"),
    ],
)
def test_each_mode(verdict, effect, expected):
    modes = ("read-only", "ask", "auto", "unrestricted")
    assert [verdict(effect, mode=mode) for mode in modes] == expected.split()


@pytest.mark.parametrize(
    "site",
    [SITE, f"{SITE}/", f"{SITE}/*", "https://*", "Shop.Example", "shop.example:8443", "*.example"],
)
def test_a_rule_names_an_origin_or_a_host(verdict, site):
    assert verdict(PRIVATE, allow=(f"web({site})",)) == "run"
    assert verdict(PUBLIC, deny=(f"web({site})",)) == "deny"
    assert verdict(THEIRS, allow=(f"browser({site})",)) == "run"


@pytest.mark.parametrize("rule", ["web(https://shop.example)", "web(shop.example:1)", "tool"])
def test_no_other_rule_opens_a_private_address(verdict, rule):
    assert verdict(PRIVATE, allow=(rule,)) == "ask"


@pytest.mark.parametrize("site", ["shop.example:443", "https://shop.example:443"])
def test_a_rule_may_spell_out_the_usual_port(verdict, site):
    assert verdict(Visits("https://shop.example"), deny=(f"web({site})",)) == "deny"
    assert verdict(Visits("http://shop.example"), deny=(f"web({site})",)) == "run"


@pytest.mark.parametrize("site", ["shop.example/admin", "https://shop.example/a/*", "bücher.test"])
def test_a_rule_that_could_never_match_is_refused(site):
    with pytest.raises(ValueError, match="must name a whole site"):
        PermissionSettings(deny=(f"web({site})",))


def test_allowing_a_tool_grants_no_site_and_no_rule_lifts_a_payment(verdict):
    assert verdict(THEIRS, allow=("tool",)) == "ask"
    assert verdict(PAYING, allow=("browser(*)", "tool")) == "ask"
