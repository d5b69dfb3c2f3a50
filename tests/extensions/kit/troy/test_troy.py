import random
import subprocess

import pytest

from dexter import ToolError
from dexter.extensions.kit import troy as family
from dexter.extensions.kit.troy import bridge, endpoint, wording
from dexter.extensions.kit.troy.bridge import Answer
from dexter.runtime.settings import Settings
from tests.support.browsers import answer_look_ups, ref
from tests.support.tool_calls import calling
from tests.support.troy import TOKEN, Troy
from tests.support.users import User

SHOP, SESSION = "https://shop.test/", "Yes, and for this session"


@pytest.fixture
def troy(tmp_path, monkeypatch):
    answer_look_ups(monkeypatch)
    monkeypatch.setenv("TROY_ENDPOINT_FILE", str(tmp_path / "troy.json"))
    with Troy(tmp_path / "troy.json") as troy:
        yield troy
    assert all(body.get("tabId") != 1 for _, body in troy.requests)
    assert all("tabId" in body for route, body in troy.requests if route == "/tool")
    assert not [
        f for f in tmp_path.glob("home/**/*.*") if f.is_file() and TOKEN.encode() in f.read_bytes()
    ]


@pytest.mark.parametrize("variant", ["full", "basic", "advanced"])
async def test_the_sixteen_actions(server, troy, variant):
    troy.variant = variant
    async with calling(server, ui=User(SESSION, "Yes")) as dexter:

        async def ok(action, **arguments):
            return await dexter.ok("troy", action=action, **arguments)

        assert ("Advanced" in await ok("status")) == (variant == "advanced")
        page = await ok("open", url=SHOP)
        assert page.startswith(f"From {SHOP} in Troy's tab 2 at 20")
        assert "Tea for sale" in page
        assert "hunter2" not in page
        await ok("fill", ref=ref(page, "textbox"), text="Hello")
        await ok("select", ref=ref(page, "combobox"), text="Large")
        await ok("click", ref=ref(await ok("find", query="Details"), "button"))
        await ok("act", ops=[{"op": "fill", "ref": ref(page, "textbox"), "text": "Bye"}])
        assert troy.done == ["Hello", "Large", "Details", "Bye"]
        if variant == "basic":
            assert "cannot do that" in await dexter.error("troy", action="press", key="Tab")
        else:
            await ok("press", key="Tab")
            assert (await dexter.call("troy", action="screenshot")).images
        first = await ok("text")
        offset = int(first.rpartition("offset ")[2].rstrip("."))
        assert len(first) <= 15_000
        assert (first + await ok("text", offset=offset)).count("of the terms") == 800
        await ok("navigate", url=f"{SHOP}cart")
        assert f"{SHOP}cart" in await ok("read")
        assert "Tea" in await ok("recall", query="tea")
        await ok("forget", url=f"{SHOP}cart")
        assert troy.forgotten == ["https://shop.test"]
        tabs = await ok("tabs")
        assert "- tab 2 Shop" in tabs
        assert "savings" not in tabs
        await ok("close")
        await ok("open", url=SHOP)
    assert list(troy.tabs) == [1]


async def test_the_users_tabs_stay_theirs_also_after_a_restart(server, troy):
    async with calling(server) as dexter:
        assert "no tab open" in await dexter.error("troy", action="read")
        await dexter.ok("troy", action="open", url=SHOP)
        for action in ("read", "close", "screenshot"):
            assert "Only tabs that you opened" in await dexter.error("troy", action=action, tab=1)
        troy.token = "f" * 48
        troy.announce()
        assert "Only tabs that you opened" in await dexter.error("troy", action="read", tab=2)
    assert list(troy.tabs) == [1, 2]


@pytest.mark.parametrize("variant", ["full", "advanced"])
async def test_a_deed_needs_the_users_word_each_time(server, troy, settings, variant):
    troy.variant, user = variant, User("No", "No", "No", "No", "Yes", "Yes")
    async with calling(server, ui=user, permissions="unrestricted") as dexter:
        page = await dexter.ok("troy", action="open", url=SHOP)
        pay, leave, details = (ref(page, f'button "{n}') for n in ("Pay", "Leave", "Details"))
        await dexter.error("troy", action="click", ref=pay, allowSubmit=True)
        await dexter.error("troy", action="press", ref=ref(page, "textbox"), key="Enter")
        for button in (pay, leave):
            ops = [
                {"op": "click", "ref": r, "allowSubmit": True} for r in (details, button, details)
            ]
            assert "Op 2: Not run: the user declined" in await dexter.error(
                "troy", action="act", ops=ops
            )
        assert troy.done == ["Details", "Details"]
        assert "allowSubmit" not in str(troy.requests)
        await dexter.ok("troy", action="act", ops=[{"op": "click", "ref": r} for r in (pay, leave)])
    assert troy.done[2:] == ["Pay now", "Leave team"]
    named = ['"Pay now"', '"Message"', *['"Pay now"', '"Leave team"'] * 2]
    assert all(name in question for name, question in zip(named, user.questions, strict=True))


@pytest.mark.parametrize("variant", ["full", "advanced"])
async def test_an_origin_is_the_users_to_grant_and_a_click_is_not_repeated(server, troy, variant):
    troy.variant = variant
    async with calling(server, ui=User(SESSION, "No", "Yes", "No", "Yes")) as dexter:
        link = ref(await dexter.ok("troy", action="open", url=SHOP), "link")
        assert "perhaps after acting" in await dexter.error("troy", action="click", ref=link)
        assert not troy.granted
        assert "read before you repeat" in await dexter.error("troy", action="click", ref=link)
        assert (troy.done, troy.granted) == (["Partner"] * 2, {"https://partner.test"})
        await dexter.error("troy", action="navigate", url="https://news.test/")
        assert "news.test" in await dexter.ok("troy", action="navigate", url="https://news.test/")


async def test_with_nobody_to_ask_it_only_reads_public_pages(server, troy):
    troy.redirects = {f"{SHOP}hop": "http://router.test/"}
    async with calling(server) as dexter:
        page = await dexter.ok("troy", action="open", url=SHOP)
        for arguments in (
            {"action": "click", "ref": ref(page, "button")},
            {"action": "forget", "url": SHOP},
            {"action": "open", "url": "http://192.168.77.1/"},
            {"action": "open", "url": f"{SHOP}hop"},
        ):
            assert "nobody is here" in await dexter.error("troy", **arguments)
        assert "needs `url`" in await dexter.error("troy", action="forget")
        for action in ("forget", "open", "navigate"):
            assert "no web address" in await dexter.error("troy", action=action, url="shop.test")
    assert (troy.done, troy.forgotten) == ([], [])
    assert [route for route, _ in troy.requests].count("/tool") == 1


async def test_its_devtools_port_and_secrets_are_out_of_reach(server, troy, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-Example-key-0123456789")
    troy.announce(port=9)
    async with calling(server, permissions="unrestricted") as dexter:
        listing = "http://127.0.0.1:9/json/list"
        assert "the user's own tabs" in await dexter.error("troy", action="open", url=listing)
        assert "a secret" in await dexter.error("troy", action="open", url=f"{SHOP}?{key}")
        assert not troy.requests
        page = await dexter.ok("troy", action="open", url=SHOP)
        ops = [{"op": "fill", "ref": ref(page, "textbox"), "text": "[dexter-masked:provider-key]"}]
        assert "a secret" in await dexter.error("troy", action="act", ops=ops)
        troy.canned = [{"text": key}]
        await dexter.ok("troy", action="text")
        assert key[-8:] not in await dexter.ok("troy", action="text", offset=5)


async def test_each_failure_of_the_bridge_is_explained(server, troy, monkeypatch, dead_url):
    monkeypatch.setenv("http_proxy", dead_url)
    async with calling(server, permissions="unrestricted") as dexter:
        page = await dexter.ok("troy", action="open", url=SHOP)
        ops = [{"op": "click", "ref": ref(page, f'button "{n}"')} for n in ("Inert", "Details")]
        stopped = await dexter.error("troy", action="act", ops=ops)
        assert "NOT VERIFIED" in stopped
        assert "later ops were not run" in stopped
        with pytest.raises(ToolError, match="at most 64 KB"):
            await bridge.find().send("/recall", query="x" * 70_000)
        troy.refs.clear()
        assert "read the page again" in await dexter.error("troy", action="act", ops=ops)
        troy.canned = [{"content": '{"interactive": [{"re', "truncated": True, "note": "cut"}]
        assert "Troy cut this short" in await dexter.ok("troy", action="read")
        assert "no ref of this tab" in await dexter.error("troy", action="act", ops=ops)
        assert troy.done == ["Inert"]
        troy.canned = [{"content": '{"data": "iVBOR', "truncated": True}]
        assert "no image" in await dexter.error("troy", action="screenshot")
        for answer, said in [
            ((500, {"ok": False, "error": f"bad {TOKEN}"}), "HTTP 500: bad [token]"),
            ((200, b"[1"), "no JSON object"),
            ((429, {}), "too many requests"),
            ({"error": "no", "code": "sensitive"}, "Leave it to the user"),
        ]:
            troy.canned = [answer]
            assert said in await dexter.error("troy", action="read")

        with subprocess.Popen(["true"]) as ended:
            pass
        for change, said in [
            ({"agentToken": "old"}, "refused the token"),
            ({"agentPort": int(dead_url.rpartition(":")[2])}, "does not answer"),
            ({"agentPort": None}, "runs without its agent bridge"),
            ({"pid": ended.pid}, "is not running"),
        ]:
            troy.announce(**change)
            assert said in await dexter.error("troy", action="status")


@pytest.mark.parametrize("folder", ["Troy", "troy-advanced"])
def test_the_endpoint_file_is_found_and_a_damaged_one_passed_over(tmp_path, monkeypatch, folder):
    monkeypatch.setattr(endpoint.sys, "platform", "linux")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with Troy(file := tmp_path / folder / "agent-endpoint.json"):
        assert family.readiness(Settings())[0].ready
        assert TOKEN not in repr(list(endpoint.running()))
    whole = file.read_bytes()
    for damaged in (whole[:-9], b"[]", b"\xff", whole.replace(b"5ec", rb"\r\n"), b'{"pid": -1}'):
        file.write_bytes(damaged)
        assert not family.readiness(Settings())[0].ready


def test_an_answer_of_any_shape_can_be_worded():
    rng = random.Random(1)
    names = [
        *wording.ELEMENT_LISTS,
        "pages",
        "paths",
        "text",
        "ref",
        "tag",
        "type",
        "characterCount",
    ]

    def value(depth):
        if depth and rng.random() < 0.5:
            return [fields(depth - 1), value(depth - 1)]
        return rng.choice([None, True, 7, "", "input", "a\nb", {}])

    def fields(depth):
        return {name: value(depth) for name in rng.sample(names, 5)}

    for answer in (Answer(fields(2)) for _ in range(200)):
        assert all(word(answer) for word in (wording.page, wording.memories, wording.outcome))
        wording.left_out(answer)
        wording.control(answer)
