"""The browser under the `dexter` command."""

import os
import signal
import socket
import sys
from pathlib import Path
from urllib.request import urlopen

from dexter.extensions.kit import browser
from dexter.extensions.kit.browser import choice
from dexter.runtime.settings import Settings
from dexter.testing import Call
from tests.support import builds
from tests.support.command import start
from tests.support.pid_files import pid_in, ps, running
from tests.support.swarms import bash
from tests.support.tool_calls import calling
from tests.support.waiting import wait_until


def test_a_sandboxed_verifier_tries_a_web_app_and_a_kill_ends_its_browser(server, web, monkeypatch):
    """The test's proxy, which is all that this Chromium can reach, passes the app's page on."""
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-browsers")
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{(port := free.getsockname()[1])}/app.html"
    web.pages = {"/app.html": lambda body: urlopen(url).read().decode()}
    Path("app.html").write_text("<button onclick='missing()'>Save</button>")
    builds.goal()
    serve = f"{sys.executable} -u -m http.server -b 127.0.0.1 {port} > served 2>&1 &"
    steps = [
        bash(f"{serve} until grep -q Serving served; do sleep 0.05; done"),
        Call("browser_navigate", {"url": url}),
        Call("browser_click", {"ref": "e1"}),
        bash("touch tried; sleep 99"),
    ]
    server.otherwise = model = builds.Builder(verify=lambda ask: steps)
    with start("build", *builds.FLAGS, "--sandbox") as process:
        try:
            wait_until(Path("tried").exists, 100)
            both = [pid_in(web.chromium.with_name(name)) for name in ("pid", "ppid")]
            assert all(map(running, both))
            for pid in both * (sys.platform == "linux"):
                assert b"sk-not-for-browsers" not in Path(f"/proc/{pid}/environ").read_bytes()
            os.kill(int(ps("ppid", both[1])), signal.SIGKILL)  # the verifier's own process
        finally:
            process.kill()
    wait_until(lambda: not any(map(running, both)))
    assert "`browser_*`" in next(ask.prompt for ask in model.asks if ask.stage == "verify")
    assert any("missing is not defined" in str(request.json) for request in server.requests)


async def test_a_search_finds_each_tool(server):
    wanted = [
        ("open a web page in a browser", "browser_navigate"),
        ("test my web app on localhost", "browser_navigate"),
        ("take a screenshot", "browser_screenshot"),
        ("javascript console errors", "browser_console"),
        ("fill in a form field", "browser_type"),
        ("use my signed-in browser", "troy"),
    ]
    async with calling(server) as dexter:
        for query, tool in wanted:
            assert f'"{tool}"' in await dexter.ok("tool_search", query=query)


async def test_a_missing_browser_is_named_and_its_url_is_not(server, web, monkeypatch, dead_url):
    monkeypatch.setattr(choice, "_PROGRAMS", ("no-such-chrome",))
    assert [(one.ready, one.text) for one in browser.readiness(Settings())] == [
        (False, choice.NONE)
    ]
    async with calling(server) as dexter:
        assert await dexter.error("browser_navigate", url=web.url) == choice.NONE
        monkeypatch.setenv("DEXTER_BROWSER_CDP_URL", f"{dead_url}/?key=hush")
        refused = await dexter.error("browser_navigate", url=web.url)
    assert "cannot use the browser at DEXTER_BROWSER_CDP_URL" in refused
    assert "hush" not in refused + browser.readiness(Settings())[0].text
