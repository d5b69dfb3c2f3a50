"""OAuth. `make conformance` has the ways of discovering and registering."""

import asyncio
import http.client
import re
import stat

import pytest

from tests.support.command import dexter
from tests.support.mcp import BROWSER, OnHttp, Typist, declare
from tests.support.tool_calls import calling


@pytest.fixture
def remote():
    with OnHttp(guarded=True) as started:
        declare(far=started.entry)
        yield started


async def test_a_login_elsewhere_reaches_open_sessions_which_renew_it_once(
    server, new_server, remote, agent_dir, monkeypatch
):
    monkeypatch.setenv("BROWSER", BROWSER)
    async with calling(server) as one:
        await one.error("mcp__far__look")
        assert one.warnings == ["The MCP server far needs a login; run `dexter mcp login far`."]
        done = await asyncio.to_thread(dexter, "mcp", "login", "far")
        assert done.stderr.endswith("Signed in to far.\n")
        await one.ok("mcp__far__look")
        (second := new_server()).install(agent_dir)
        async with calling(second) as other:
            await other.ok("mcp__far__look")
            remote.tokens.clear()
            await asyncio.gather(one.ok("mcp__far__look"), other.ok("mcp__far__look"))
        assert remote.grants == ["authorization_code", "refresh_token"]
        await one.session.prompt("/mcp logout far")
        await one.error("mcp__far__look")
    kept = [folder := agent_dir / "mcp-logins", *folder.iterdir()]
    assert [stat.S_IMODE(path.stat().st_mode) for path in kept] == [0o700, 0o600]


async def test_a_user_with_a_browser_elsewhere_pastes_where_it_ended(server, remote):
    async def paste():
        page = re.search(r"/authorization\S+", model.warnings[-1])[0]
        browser = http.client.HTTPConnection(*remote.server_address)
        browser.request("GET", page)
        return browser.getresponse().getheader("location")

    async with calling(server, ui=(user := Typist("Yes", paste))) as model:
        assert await model.ok("mcp__far__look") == "look ran"
    assert user.questions[0] == "Sign in to the MCP server far?"


async def test_a_token_in_the_entry_takes_the_place_of_a_login(server, remote, monkeypatch):
    remote.tokens.add("Bearer good")
    declare(far=remote.entry | {"headers": {"Authorization": "Bearer ${TOKEN}"}})
    for token in ("bad", "good"):
        monkeypatch.setenv("TOKEN", token)
        async with calling(server) as model:
            assert (await model.call("mcp__far__look")).is_error == (token == "bad")
        assert ("HTTP 401; check its `headers`" in model.warnings[0]) == (token == "bad")


def test_a_password_in_the_address_leaves_no_login_to_make(remote):
    declare(far={"url": remote.entry["url"].replace("//", "//me:word@")})
    done = dexter("mcp", "login", "far")
    assert done.returncode == 2 and "has no login" in done.stderr
