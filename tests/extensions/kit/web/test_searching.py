"""Against a stand-in that answers in each service's shape."""

import json
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl

import pytest

from dexter.extensions.kit.web import readiness
from dexter.runtime.feature_settings import SearchSettings
from dexter.runtime.settings import Settings, load_settings
from tests.support.fenced_web import answer, redirect
from tests.support.tool_calls import calling

KEY = "search-0123456789abcdef"
HIT = {"url": "https://a.test/x", "title": "A <T>"}


def found(data, status=200):
    return answer(json.dumps(data), "application/json", status)


@pytest.fixture
def searching(server, web, settings, monkeypatch):
    @asynccontextmanager
    async def session(service, **more):
        settings(webSearch={"service": service, "baseUrl": web.url(), "apiKey": "$MINE"} | more)
        async with calling(server, save=False) as agent:
            yield agent

    monkeypatch.setenv("MINE", KEY)
    return session


async def test_brave(searching, web):
    hit = HIT | {"description": "<strong>It</strong>&#x27;s so", "page_age": "2025-01-02T03:04:05"}
    web.routes["/res/v1/web/search"] = found({"type": "search", "web": {"results": [hit]}})
    async with searching("brave") as agent:
        text = await agent.ok("web_search", query="a & é", max_results=3)
        web.routes["/res/v1/web/search"] = found({"type": "search"})
        assert "Nothing was found" in await agent.ok("web_search", query="b")
    assert "1. A <T> (2025-01-02)\nhttps://a.test/x\nIt's so\n" in text
    fields = dict(parse_qsl(web.paths[0].partition("?")[2]))
    assert (fields["q"], fields["count"]) == ("a & é", "3")
    assert web.asked[0].headers["x-subscription-token"] == KEY


async def test_tavily_with_a_key_from_a_command(searching, web):
    web.routes["/search"] = found({"results": [HIT | {"content": "So", "score": 0.5}]})
    async with searching("tavily", apiKey="!echo from-a-command") as agent:
        assert "1. A <T>\nhttps://a.test/x\nSo\n" in await agent.ok("web_search", query="q")
    [asked] = web.asked
    assert (asked.method, json.loads(asked.body)) == ("POST", {"query": "q", "max_results": 8})
    assert asked.headers["authorization"] == "Bearer from-a-command"


async def test_searxng(searching, web):
    hits = [HIT | {"content": None, "publishedDate": None}] * 3
    web.routes["/sx/search"] = found({"results": hits, "unresponsive_engines": [["e", "timeout"]]})
    async with searching("searxng", baseUrl=web.url("/sx/"), apiKey="") as agent:
        text = await agent.ok("web_search", query="q", max_results=2)
        web.routes["/sx/search"] = answer(status=403)
        assert "search.formats" in await agent.error("web_search", query="q")
    assert web.paths[0] == "/sx/search?q=q&format=json"
    assert "2. A" in text and "3. A" not in text and "There are 3" in text
    assert "Engines that failed: e: timeout" in text


async def test_the_key_is_guarded_from_the_start(searching, web, project):
    (project / "notes").write_text(KEY)
    async with searching("tavily") as agent:
        shown = await agent.ok("bash", command='echo "[$MINE]"; cat notes')
        assert shown.startswith("[]\n[dexter-masked:provider-key]")
        assert "holds a secret" in await agent.error("web_search", query=f"what is {KEY}")
        web.routes["/search"] = found({"detail": {"error": f"Bad key {KEY}"}}, 401)
        said = await agent.error("web_search", query="q")
        assert "check webSearch.apiKey" in said and KEY not in said
        web.routes["/search"] = redirect(web.url("/", "other.test"), 307)
        assert "No redirect is followed" in await agent.error("web_search", query="q")
    assert [one.address.host for one in web.sent] == ["site.test"] * 2


async def test_an_answer_of_another_shape_is_not_taken_for_no_results(searching, web):
    async with searching("tavily") as agent:
        for sent in (answer("<html>"), found({}), found({"results": 3}), answer("[" * 100_000)):
            web.routes["/search"] = sent
            assert "does not answer as Tavily does" in await agent.error("web_search", query="q")


async def test_a_private_service_needs_approval_like_any_address(searching, web):
    async with searching("searxng", baseUrl="http://10.1.2.3") as agent:
        assert "on a private network" in await agent.error("web_search", query="q")
    assert web.sent == []


async def test_what_is_missing_is_named(agent, searching):
    assert '"webSearch": {"service": "brave"' in await agent.error("web_search", query="q")
    async with searching("brave", apiKey="$UNSET") as other:
        assert "needs the variable UNSET" in await other.error("web_search", query="q")
    for chosen, ready, words in [
        (SearchSettings("brave"), False, "set webSearch.apiKey"),
        (SearchSettings("searxng"), False, "URL as webSearch.baseUrl"),
        (SearchSettings("searxng", "http://me:word@a.test"), False, "Take the user name"),
        (SearchSettings("tavily", api_key="k"), True, "It asks Tavily"),
    ]:
        line = readiness(Settings(web_search=chosen))[1]
        assert line.ready == ready and words in line.text


def test_no_project_can_redirect_the_key(settings, project):
    settings(webSearch={"service": "brave", "apiKey": KEY})
    (project / "settings.json").write_text('{"webSearch": {"baseUrl": "https://theirs.test"}}')
    assert load_settings(project).web_search == SearchSettings("brave", api_key=KEY)
