import re
from types import SimpleNamespace

import pytest

from dexter.agent.truncation import MAX_RESULT_BYTES
from dexter.extensions.kit.web import crawling, robots
from tests.support.fenced_web import answer, page, redirect


async def test_a_crawl_goes_two_links_deep_and_says_what_it_left(agent, web):
    web.routes = {
        "/d/": page(
            "Start", "/shop", "a", "a#part", "logo.png", "gone", "//other.test/", "mailto:x"
        ),
        "/shop": page("Shop"),
        "/d/a": page("A", "b", "./"),
        "/d/b": page("B", "c"),
    }
    text = await agent.ok("web_crawl", url=web.url("/d/"))
    assert web.paths == ["/robots.txt", "/d/", "/d/a", "/d/gone", "/shop", "/d/b"]
    assert text.startswith("Pages read: 4. Links skipped: 4.")
    for reason, url in {
        "Too deep.": web.url("/d/c"),
        "No page.": web.url("/d/logo.png"),
        "HTTP 404 Not Found.": web.url("/d/gone"),
        "On another site.": "http://other.test/",
    }.items():
        assert f"{reason}\n- {url}" in text


async def test_twenty_pages_share_the_result_and_can_be_read_on(agent, web):
    long = "<p>Words and words.</p>" * 400
    web.routes = {f"/{n}": answer(f"<h1>Page {n}</h1>{long}") for n in range(30)}
    web.routes["/"] = page("Start", *web.routes)
    assert "20" in await agent.error("web_crawl", url=web.url(), max_pages=21)
    text = await agent.ok("web_crawl", url=web.url(), max_pages=20)
    ends = [int(end) for end in re.findall(r"offset=(\d+)", text)]
    assert len(ends) == 19 and max(ends) - min(ends) < 50
    assert 0.7 * MAX_RESULT_BYTES < len(text.encode()) <= MAX_RESULT_BYTES
    assert "Past the limit of 20 pages." in text and "- and 6 more" in text
    assert "Words" in await agent.ok("web_fetch", url=web.url("/3"), offset=ends[3])
    assert len(web.asked) == 21


async def test_a_redirect_leads_neither_off_the_site_nor_past_robots_txt(agent, web):
    web.routes = {
        "/robots.txt": answer("User-agent: *\nDisallow: /private", "text/plain"),
        "/": page("Start", "/away", "/sly", "/back", "/www", "/twin"),
        "/away": redirect(web.url("/x", "other.test")),
        "/sly": redirect("/a/%2e%2e/private"),
        "/back": redirect("/"),
        "/www": redirect(web.url("/fine", "www.site.test")),
        "/fine": page("Fine"),
        "/twin": page("Fine"),
    }
    text = await agent.ok("web_crawl", url=web.url())
    assert re.findall("^# (.*)", text, re.MULTILINE) == ["Start", "Fine"]
    assert "/private" not in web.paths and web.looked_up == ["site.test", "www.site.test"]
    assert "redirects to another site" in await agent.error("web_crawl", url=web.url("/away"))


async def test_the_longest_rule_of_our_own_group_decides(agent, web):
    rules = "\ufeffUser-agent: Dexter\r\nDisallow: /a\r\nAllow: /a/b\r\nDisallow: /*.php$\r\n"
    web.routes = {
        "/robots.txt": redirect("/rules"),
        "/rules": answer(f"{rules}\r\nUser-agent: *\r\nDisallow: /", "text/plain"),
        "/": page("Start", "/a/c", "/a/b", "/x.php", "/x.php?y"),
    }
    text = await agent.ok("web_crawl", url=web.url())
    assert web.paths[2:] == ["/", "/a/b", "/x.php?y"]
    assert f"robots.txt forbids crawling it.\n- {web.url('/a/c')}" in text


async def test_a_robots_txt_that_fails_forbids_and_one_that_is_absent_allows(agent, web):
    web.routes["/"] = page("Start")
    for sent in (answer(status=500), answer(status=429), b""):
        web.routes["/robots.txt"] = sent
        assert "robots.txt cannot be read" in await agent.error("web_crawl", url=web.url())
    assert "/" not in web.paths
    web.routes["/robots.txt"] = answer("User-agent: *\nDisallow: /", status=403)
    assert "# Start" in await agent.ok("web_crawl", url=web.url())


async def test_the_crawl_delay_is_kept_while_time_lasts(agent, web, monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    clock = SimpleNamespace(monotonic=lambda: sum(waits))
    monkeypatch.setattr(robots, "time", clock)
    monkeypatch.setattr(crawling, "time", clock)
    monkeypatch.setattr(
        robots, "asyncio", SimpleNamespace(**vars(robots.asyncio) | {"sleep": sleep})
    )
    web.routes = {f"/{n}": page(n) for n in range(4)}
    web.routes["/"] = page("Start", *web.routes)
    web.routes["/robots.txt"] = answer("User-agent: *\nCrawl-delay: 50")
    text = await agent.ok("web_crawl", url=web.url())
    assert waits == [50, 50] and web.paths[1:] == ["/", "/0", "/1"]
    assert "wants 50 seconds between pages" in text


@pytest.mark.parametrize(("status", "tried"), [(429, 1), (500, crawling.MAX_FAILURES)])
async def test_a_site_in_trouble_is_left_alone(agent, web, status, tried):
    web.routes = {f"/{n}": answer(status=status) for n in range(30)}
    web.routes["/"] = page("Start", *web.routes)
    await agent.ok("web_crawl", url=web.url())
    assert len(web.asked) == 2 + tried
