"""The browser that Dexter starts. Each start is costly, so a test is a tour of one subject."""

import base64
import io
import os
import re
import signal
import threading
from contextlib import AsyncExitStack

import PIL.Image
import pytest

from dexter.extensions.kit.browser import actions, connection, profiles
from dexter.system.paths import Place
from tests.support.browsers import ref
from tests.support.pid_files import pid_in, running
from tests.support.tool_calls import calling
from tests.support.users import User
from tests.support.waiting import until

KEY = "sk-Example-key-0123456789"
FORM = """<title>Sign up</title><div id=root></div><script>
const state = {name: "", size: "Small", news: false};
let renders = 0;
function render() {
  root.innerHTML = `<form method=post action=/done>
    <label>Name <input name=name value="${state.name}"></label>
    <label>Password <input name=word type=password value="${state.word ?? ""}"></label>
    <select name=size aria-label=Size><option>Small<option>Large</select>
    <label><input name=news type=checkbox ${state.news ? "checked" : ""}> News</label>
    <button>Join</button></form><p>Render ${++renders}</p>`;
  root.querySelector("select").value = state.size;
}
root.oninput = ({target}) => {
  state[target.name] = target.type == "checkbox" ? target.checked : target.value;
  setTimeout(render);
};
render();
</script>"""
PARTS = """<title>Parts</title><ul id=list></ul><div id=host></div><iframe src=http://other.test/frame>
</iframe><button onclick="out.append(confirm('Sure?'))">Ask</button><p id=out></p>
<button onclick="console.error('Bad'); fetch('/gone'); nothing()">Break</button>
<a href=/long target=_blank>Long</a> <a href=/file>File</a>
<input aria-label=Keys
 onkeydown="event.key == 'Escape' && setTimeout(() => out.append('Late'), 400)">
<script>
host.attachShadow({mode: "open"}).innerHTML = "<input type=password aria-label=Pin value=4711>";
let names = ["Ann", "Bob", "Cy"];
const draw = () => list.innerHTML = names.map((n, at) =>
  `<li>${n} <button onclick="names.splice(${at}, 1); draw()">Drop</button>`).join("");
draw(); console.log("Ready");
</script>"""
LONG = "".join(f"<p>Paragraph {n} of a page that goes on and on.</p>" for n in range(400))
LONG += "<iframe loading=lazy src=/frame></iframe>"


async def test_a_form_is_filled_and_submitted_across_re_renders(server, web, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    logging = f"<script>console.error('{'x' * 570}{KEY}')</script>"
    web.pages = {"/": FORM, "/done": "<h1>Welcome</h1>", "/key": f"<p>{KEY}</p>{logging}"}
    async with calling(server) as dexter:
        page = await dexter.ok("browser_navigate", url=web.url)
        assert re.match(rf"From {web.url}/ in tab 1 at 20\S+Z\. It is data", page)
        typed = await dexter.ok("browser_type", ref=ref(page, 'textbox "Name"'), text="Ada")
        assert "Render 2" in typed
        assert f'- textbox "Name" [ref={ref(page, "textbox")}]: Ada' in typed
        await dexter.ok("browser_type", ref=ref(page, 'textbox "Password"'), text="hunter2")
        size = ref(page, 'combobox "Size"')
        assert "no option 'Huge'" in await dexter.error(
            "browser_select", ref=size, options=["Huge"]
        )
        await dexter.ok("browser_select", ref=size, options=["Large"])
        await dexter.ok("browser_click", ref=ref(page, 'checkbox "News"'))
        filled = await dexter.ok("browser_snapshot")
        for shown in ("Render 5", "]: (hidden)", '"Large" [selected]', "[checked]"):
            assert shown in filled
        assert "hunter2" not in "".join(outcome.text for outcome in dexter.outcomes())

        assert "Welcome" in await dexter.ok("browser_click", ref=ref(page, 'button "Join"'))
        await dexter.ok("browser_navigate", url="reload")
        assert web.asked("POST") == [
            f"POST {web.url}/done name=Ada&word=hunter2&size=Large&news=on"
        ]
        await dexter.ok("browser_navigate", url=web.url)
        assert "is gone" in await dexter.error("browser_click", ref=ref(page, 'button "Join"'))
        assert "Welcome" in await dexter.ok("browser_navigate", url="back")

        assert KEY[:8] not in await dexter.ok("browser_navigate", url=f"{web.url}/key")
        assert KEY[-8:] not in await dexter.ok("browser_snapshot", offset=30)
        assert "No line holds" in await dexter.ok("browser_snapshot", find=KEY[:8])
        assert "a secret" in await dexter.error("browser_navigate", url=f"{web.url}/?{KEY}")
        marker = "[dexter-masked:provider-key]"
        assert "a secret" in await dexter.error("browser_type", ref="e1", text=marker)
    assert web.asked(web.url) == web.requests  # nothing in the background


@pytest.mark.long
async def test_a_page_is_read_and_used_in_all_its_parts(server, web):
    frame = "<button onclick=\"location = '/next'\">Framed</button>"
    file = 200, {"content-disposition": "attachment"}
    web.pages = {
        "/": PARTS,
        "/frame": frame,
        "/next": "<button>Pressed</button>",
        "/long": LONG,
        "/file": file,
    }
    async with AsyncExitStack() as other_agent, calling(server) as dexter:
        await profiles.take(other_agent)
        page = await dexter.ok("browser_navigate", url=web.url)
        assert page.startswith("Another agent has the browser's profile")
        assert re.search(r'- textbox "Pin" \[ref=e\d+\]: \(hidden\)', page)
        framed = ref(page, 'button "Framed"')
        await dexter.ok("browser_click", ref=framed)
        assert ref(await dexter.ok("browser_snapshot", wait_for="Pressed"), 'button "Pre') != framed

        ann, bob, _ = re.findall(r'"Drop" \[ref=(e\d+)', page)
        assert re.search(r"Gone:.*Ann", await dexter.ok("browser_click", ref=ann), re.DOTALL)
        assert "is gone" in await dexter.error("browser_click", ref=ann)
        await dexter.ok("browser_click", ref=bob)
        assert re.findall("Ann|Bob|Cy", await dexter.ok("browser_snapshot")) == ["Cy"]

        ask = ref(page, 'button "Ask"')
        assert "! Dismissed confirm: Sure?" in await dexter.ok("browser_click", ref=ask)
        assert "falsetrue" in await dexter.ok("browser_click", ref=ask, dialog="")
        broken = await dexter.ok("browser_click", ref=ref(page, 'button "Break"'))
        for entry in ("console.error: Bad", "nothing is not defined", f"404: GET {web.url}/gone"):
            assert entry in broken
        pressed = await dexter.ok("browser_press", key="Escape", ref=ref(page, 'textbox "Keys"'))
        assert "console.error" not in pressed
        assert "Late" not in await dexter.ok("browser_snapshot", wait_for="late", find="Keys")
        assert "Late" in pressed + await dexter.ok("browser_press", key="End")
        assert "console.log: Ready" in await dexter.ok("browser_console")
        assert "Ready" not in await dexter.ok("browser_console", errors_only=True)
        assert "Not downloaded" in await dexter.ok("browser_click", ref=ref(page, 'link "File"'))

        (image,) = (await dexter.call("browser_screenshot", width=400)).images
        assert PIL.Image.open(io.BytesIO(base64.b64decode(image.data))).size == (400, 800)

        await dexter.ok("browser_click", ref=ref(page, 'link "Long"'))
        parts = [await dexter.ok("browser_snapshot", scroll="down")]
        while more := re.search(r"with offset (\d+)\.$", parts[-1]):
            parts.append(await dexter.ok("browser_snapshot", offset=int(more[1])))
        assert 14_000 < max(map(len, parts)) <= 15_000
        assert re.findall(r"Paragraph (\d+)", "".join(parts)) == list(map(str, range(400)))
        assert (await dexter.ok("browser_snapshot", find="graph 399")).count("Paragraph") == 1
        assert f"- tab 2 [current] {web.url}/long" in await dexter.ok("browser_tabs")
        assert "Parts" in await dexter.ok("browser_tabs", close=2, select=1)
        for url in ("file:///etc/hostname", "chrome://version", "javascript:1"):
            assert "must start with http" in await dexter.error("browser_navigate", url=url)
    assert os.listdir(Place.BROWSER.path) == ["profile"]


async def test_private_addresses_ask_however_they_are_reached(server, web, settings):
    settings(permissions={"deny": ["web(ads.test)"]})
    places = ["192.168.77.1", "169.254.77.1", "router.test", "localhost:7", "ads.test"]
    requests = "".join(
        f"<img src=http://{p}/img><iframe src=http://{p}/frame></iframe>" for p in places
    )
    web.pages = {
        "/": f"{requests}<img src=/hop><a href=http://router.test/admin>Admin</a>"
        "<a href=https://169.254.77.1/popup target=_blank>Popup</a>",
        "/hop": (302, {"location": "http://192.168.77.1/admin"}),
        "/home": (302, {"location": f"{web.url}/app"}),
        "/admin": "<h1>Router</h1><img src=/logo>",
        "/app": "<script src=http://localhost:8/api></script><img src=http://router.test/img>",
    }
    user = User("No", "No", "No", "No", "Yes")
    async with calling(server, ui=user) as dexter:
        await dexter.ok("browser_navigate", url=f"{web.url}/app")
        assert web.asked("localhost:8/api")
        page = await dexter.ok("browser_navigate", url="http://shop.test/")
        assert "were stopped" in page
        assert not user.questions

        await dexter.error("browser_click", ref=ref(page, 'link "Admin"'))
        for url in ("http://shop.test/hop", "http://169.254.77.1/", "http://shop.test/home"):
            assert "the user declined" in await dexter.error("browser_navigate", url=url)
        assert "denies" in await dexter.error("browser_navigate", url="http://ads.test/")
        kinds = ["a private network", "a private network", "link-local", "on this machine"]
        assert all(kind in asked for kind, asked in zip(kinds, user.questions, strict=True))
        assert not [request for place in places for request in web.asked(place)]

        assert "Router" in await dexter.ok("browser_click", ref=ref(page, 'link "Admin"'))
        assert web.asked("router.test/logo")
        page = await dexter.ok("browser_navigate", url="back")
        user.answers.append("No")
        await dexter.call("browser_click", ref=ref(page, 'link "Popup"'))
        assert not web.asked("169.254")


@pytest.mark.long
async def test_the_profile_lasts_and_a_closed_or_hung_browser_recovers(server, web, monkeypatch):
    counting = "<script>document.write('Visit ' + (localStorage.n = +(localStorage.n ?? 0) + 1))"
    hang = (
        "for (;;) try { x = new XMLHttpRequest; x.open('GET', '/never', false); x.send() } catch {}"
    )
    over = threading.Event()
    web.pages = {
        "/": f'{counting}</script><button onclick="{hang}">Hang</button>',
        "/never": lambda body: str(over.wait(60)),
    }
    async with calling(server) as dexter:
        assert "Visit 1" in await dexter.ok("browser_navigate", url=web.url)
        os.kill(browser := pid_in(web.chromium.with_name("pid")), signal.SIGINT)
        await until(lambda: not running(browser))
        page = await dexter.ok("browser_navigate", url=web.url)
        assert page.startswith("The browser crashed or was closed")
        assert "Visit 2" in page
        with monkeypatch.context() as hurried:
            hurried.setattr(connection, "COMMAND_SECONDS", 1.0)
            hurried.setattr(actions, "_PROBE_SECONDS", 0.2)
            tab = dexter.session._one(actions.Actions)._window.current()
            tab.page.set_default_timeout(1000)
            hung = await dexter.error("browser_click", ref=ref(page, 'button "Hang"'))
        assert "stopped answering, and was closed" in hung
        assert "Visit" in await dexter.ok("browser_navigate", url=web.url)
    over.set()
