"""What may be asked for. `web.sent` shows what the tools tried; the fence lets none of it out."""

from urllib.parse import quote

from dexter.guard.sandbox import Sandbox
from tests.support.fenced_web import PUBLIC, answer, page, redirect
from tests.support.tool_calls import calling
from tests.support.users import User

KEY = "sk-Example/key-0123456789"


async def test_a_private_address_is_refused_when_nobody_can_be_asked(agent, web):
    web.names["inside.test"] = [PUBLIC, "10.1.2.3"]
    for host in ("10.1.2.3", "0xa010203", "169.254.1.1", "[fe80::1]", "127.0.0.1", "inside.test"):
        for tool in ("web_fetch", "web_crawl"):
            assert "nobody is here to approve" in await agent.error(tool, url=web.url("/", host))
    assert web.sent == []
    assert f'"web(http://inside.test:{web.port})"' in agent.warnings[-1]


async def test_a_redirect_to_a_private_address_asks_first(server, web):
    web.routes["/"] = redirect("http://169.254.1.1/x")
    user = User("No", "Yes")
    async with calling(server, ui=user, save=False) as agent:
        assert "the user declined" in await agent.error("web_fetch", url=web.url())
        assert [one.address.host for one in web.sent] == ["site.test"]
        assert "http://169.254.1.1, which is a link-local address" in user.questions[0]
        assert "Stopped at the fence" in await agent.ok("web_fetch", url=web.url())


async def test_a_redirect_of_robots_txt_is_judged_too(agent, web):
    web.routes["/robots.txt"] = redirect("http://10.1.2.3/robots.txt")
    assert "on a private network" in await agent.error("web_crawl", url=web.url())
    assert [one.address.url for one in web.sent] == [web.url("/robots.txt")]


async def test_the_user_is_asked_once_about_a_whole_crawl(server, web, settings):
    settings(permissions={"ask": ["web(site.test)"]})
    web.routes = {"/": page("Home", "/a"), "/a": page("A")}
    async with calling(server, ui=User("Yes"), save=False) as agent:
        assert "Pages read: 2" in await agent.ok("web_crawl", url=web.url())
    assert web.looked_up == ["site.test"]


async def test_a_denied_site_is_not_even_looked_up(server, web, settings):
    settings(permissions={"deny": ["web(*.bad.test)"]})
    web.routes["/"] = redirect("https://WWW.Bad.Test./")
    async with calling(server, save=False) as agent:
        assert "web(*.bad.test) denies" in await agent.error("web_fetch", url=web.url())
    assert web.looked_up == ["site.test"]


async def test_a_sandbox_without_network_allows_no_look_up(server, web, settings, monkeypatch):
    async def start(self):
        """No command is run, so no backend is needed."""

    monkeypatch.setattr(Sandbox, "start", start)
    settings(sandbox={"enabled": True, "network": False})
    async with calling(server, save=False) as agent:
        assert "network off" in await agent.error("web_fetch", url=web.url())
    assert (web.looked_up, web.sent) == ([], [])


async def test_no_other_scheme_is_fetched_or_followed(agent, web, project):
    url = (project / "notes").as_uri()
    web.routes["/"] = redirect(url)
    assert "must start with http" in await agent.error("web_fetch", url=url)
    assert "redirects to no http or https URL" in await agent.error("web_fetch", url=web.url())


async def test_a_known_secret_does_not_leave_in_a_url(agent, web, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    spelt_out = "".join(f"%{byte:02x}" for byte in KEY.encode())
    for rest in (KEY, quote(KEY, safe=""), spelt_out, "[dexter-masked:provider-key]"):
        assert "holds a secret" in await agent.error("web_fetch", url=web.url(f"/?k={rest}"))
    assert "user name" in await agent.error("web_fetch", url="http://me:word@site.test/")
    assert (web.looked_up, web.sent) == ([], [])


async def test_a_secret_is_masked_though_a_result_ends_in_it(agent, web, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    web.routes["/"] = answer(KEY * 5000, "text/plain")
    assert KEY[-8:] not in await agent.ok("web_fetch", url=web.url(), offset=5)


async def test_cookies_last_for_one_call_and_netrc_is_not_read(agent, web, agent_dir):
    (agent_dir.parents[1] / ".netrc").write_text("default login me password word\n")
    web.routes = {
        "/": redirect("/in", set_cookie="seen=1"),
        "/in": redirect(web.url("/out", "other.test")),
        "/out": page("Out"),
    }
    await agent.ok("web_fetch", url=web.url())
    await agent.ok("web_fetch", url=web.url("/in"))
    assert [one.headers.get("cookie") for one in web.asked] == [None, "seen=1", None, None, None]
    assert not any("authorization" in one.headers for one in web.asked)
