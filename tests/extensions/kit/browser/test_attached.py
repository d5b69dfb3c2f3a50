"""The user's own browser: a Chromium that the test starts, with a tab of the user's in it."""

import asyncio
import json
import os
import signal
import subprocess
from urllib.request import Request, urlopen

import pytest

from dexter.extensions.kit.browser.actions import Actions
from tests.support.browsers import ref
from tests.support.tool_calls import calling
from tests.support.troy import Troy
from tests.support.users import User
from tests.support.waiting import until, wait_until

USERS = """<title>My savings</title><script>
fetch("/cue").then(() => fetch("/answered?" + confirm("Move it all?")))</script>"""
SHOP = """<title>Shop</title><script>const did = (what) => fetch("/did?" + what)</script>
<button onclick="did('details')">Details</button>
<div style="display: inline-block; cursor: pointer" role=group aria-label=Offer
  ><button onclick="did('pay')"><span>Pay now</span></button></div>
<input aria-label=Message onkeydown="event.key == 'Enter' && did('send')">
<button onclick="confirm('Sure?') && did('leave')">Leave</button>
<a href=/help target=_blank>Help</a> <a href=/file>File</a> <a href=/help download>Save</a>
<select size=2 aria-label=Action><option>Keep<option>Erase all</select>
<ul><li><b id=first>Ann</b> <button onclick="did('remove')">Remove</button>
<li>Bob <button>Remove</button></ul><img src=/devtools>
<a href=/hop>Hop</a><iframe src=http://other.test/frame></iframe>"""


class Running:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    def tabs(self):
        with urlopen(f"{self.url}/json/list") as answer:
            return [tab["url"] for tab in json.load(answer) if tab["type"] == "page"]

    def open(self, url):
        urlopen(Request(f"{self.url}/json/new?{url}", method="PUT")).close()


@pytest.fixture
def users(web, tmp_path):
    profile = tmp_path / "profile"
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--disable-features=HttpsUpgrades"]
    flags += ["--password-store=basic", "--use-mock-keychain", "--remote-debugging-port=0"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={profile}"]
    command = [web.chromium, *flags, "http://bank.test/savings"]
    cue = []
    web.pages = {"/savings": USERS, "/cue": lambda body: wait_until(lambda: cue) and ""}
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            wait_until(lambda: web.asked("/cue"))
            running = Running(int((profile / "DevToolsActivePort").read_text().split()[0]))
            running.cue = cue
            yield running
        finally:
            cue.append(True)
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.long
async def test_the_policy_holds_in_the_users_own_browser(server, web, users, monkeypatch, tmp_path):
    web.pages |= {
        "/": SHOP,
        "/did": "",
        "/devtools": (302, {"location": f"{users.url}/json/list"}),
        "/help": "<h1>Answers</h1>",
        "/frame": "<button>Framed</button>",
        "/file": (200, {"content-type": "application/zip"}),
        "/hop": (302, {"location": "http://192.168.77.1/"}),
    }

    def done():
        return [request.partition("?")[2] for request in web.asked("/did")]

    async def asked(answer, tool, **arguments):
        user.answers.append(answer)
        outcome = await dexter.call(tool, **arguments)
        assert (outcome.is_error, user.answers) == (answer == "No", []), outcome.text
        return user.questions[-1]

    async def yes_once_the_row_is_another(title, options):
        page = dexter.session._one(Actions)._window.current().page
        await page.evaluate("first.innerText = 'Cy'")
        return "Yes"

    with Troy(tmp_path / "troy.json") as troy:
        troy.announce(port=users.port)
        troy.on_open = users.open
        async with calling(server) as dexter:
            page = await dexter.ok("browser_navigate", url="http://shop.test/")
            assert [route for route, _ in troy.requests] == ["/open"]
            assert "nobody is here" in await dexter.error("browser_click", ref=ref(page, "button"))

    monkeypatch.setenv("DEXTER_BROWSER_CDP_URL", users.url)
    async with calling(server, ui=(user := User())) as dexter:
        assert "No tab is open" in await dexter.error("browser_snapshot")
        page = await dexter.ok("browser_navigate", url="http://shop.test/")
        users.cue.append(True)
        assert "bank.test" not in await dexter.ok("browser_tabs")
        assert "Only tabs that you opened" in await dexter.error("browser_tabs", close=0)
        listing = f"http://localhost:{users.port}/json/list"
        assert "the user's own tabs" in await dexter.error("browser_navigate", url=listing)
        assert not web.asked("/json/list")

        details, message = ref(page, 'button "Details"'), ref(page, "textbox")
        question = await asked("Yes, and for this session", "browser_click", ref=details)
        assert "http://shop.test in your own browser" in question
        await dexter.ok("browser_type", ref=message, text="Hello")
        assert "other.test" in await asked("No", "browser_click", ref=ref(page, 'button "Framed"'))
        pay, paying = ref(page, 'button "Pay now"'), 'It may pay by pressing "Pay now"'
        assert paying in await asked(
            "No", "browser_click", ref=ref(page, "group"), allowSubmit=True
        )
        assert user.options == ["No", "Yes"]
        assert paying in await asked("No", "browser_press", ref=pay, key="Space")
        assert paying in await asked("No", "browser_press", key="Enter")
        assert '"Message"' in await asked("No", "browser_type", ref=message, text="Hi", submit=True)
        await asked("No", "browser_click", ref=ref(page, 'button "Leave"'), dialog="")
        assert "Erase all" in await asked("No", "browser_click", ref=ref(page, 'option "Erase'))
        with monkeypatch.context() as slow:
            slow.setattr(user, "select", yes_once_the_row_is_another)
            assert "changed" in await dexter.error("browser_click", ref=ref(page, 'button "Rem'))
        await asked("Yes", "browser_click", ref=pay)
        await until(lambda: done() == ["details", "pay"])

        assert "192.168.77.1" in await asked("No", "browser_click", ref=ref(page, 'link "Hop"'))
        assert not web.asked("192.168.77.1")
        file = await dexter.ok("browser_click", ref=ref(page, 'link "File"'))
        assert "A download was stopped" in file
        assert "download" in await dexter.error("browser_click", ref=ref(page, 'link "Save"'))
        assert "Answers" in await dexter.ok("browser_click", ref=ref(page, 'link "Help"'))
        assert (await dexter.call("browser_screenshot")).images
        assert len(await asyncio.to_thread(users.tabs)) == 3
        assert not web.asked("/answered")  # the dialog in the user's tab is theirs to answer
    await until(lambda: users.tabs() == ["http://bank.test/savings"])
    assert not list(tmp_path.glob("home/Downloads/*"))
