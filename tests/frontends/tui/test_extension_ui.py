"""What extensions can ask and show."""

from dexter.testing import Call, Raw, Reply
from tests.support.command import DEXTER, dexter
from tests.support.flows import IDLE, Held, add_extension, answered, cancel, choose, leave
from tests.support.requests import tool_results, user_texts
from tests.support.waiting import wait_until

ASKING = """
def setup(api):
    async def ask(rest):
        fruit = await api.ui.select("Fruit", ["apple", "pear"])
        nothing = await api.ui.select("Empty", [])
        sure = await api.ui.confirm("Sure?", rest)
        word = await api.ui.input("Word", "pre")
        secret = await api.ui.input("Password", secret=True)
        return f"{api.ui.interactive} {fruit} {nothing} {sure} {word} {len(secret or '')}"

    async def both(rest):
        return str(await asyncio.gather(api.ui.input("First"), api.ui.input("Second")))

    def show(rest):
        api.ui.set_status("s", rest and f"status \\x1b[2J{rest}")
        api.ui.set_widget("w", [f"row {n}" for n in range(12)] if rest else None)
        api.notify(f"told[{rest}]")

    for handler in (ask, both, show):
        api.register_command(handler.__name__, handler, f"About {handler.__name__}")
"""
GUARDING = """
def setup(api):
    async def guard(call):
        if not await api.ui.confirm("Run it?", call.arguments["command"]):
            return call.replace(blocked="Declined.")
    api.on(hooks.ToolCall, guard)
"""
GREETING = """
def setup(api):
    async def greet(start):
        api.ui.set_status("s", f"hello {await api.ui.input('Who?')}")
    api.on(hooks.SessionStart, greet)
    api.on(hooks.SessionShutdown, lambda end: api.notify("Goodbye."))
"""


def touch(name):
    return Call("bash", {"command": f"touch {name}"})


def test_a_command_asks_and_shows(tui, server, agent_dir):
    add_extension(agent_dir, ASKING)
    pane = tui(rows=40)
    answered(pane, "/help", "/ask About ask")
    pane.send("/ask really")
    choose(pane, "Fruit", "pe")
    choose(pane, "Sure?\nreally", "y")
    pane.wait_for("› pre")
    pane.send("fix")
    pane.wait_for("Password")
    pane.type("hunter2")
    pane.wait_for("•••••••")
    answered(pane, "", "True pear None True prefix 7")
    assert "hunter2" not in pane.everything() + (agent_dir / "history.jsonl").read_text()

    pane.send("/both")
    pane.wait_for("First")
    pane.press("Escape")
    choose(pane, "Second", "two")
    pane.wait_for("[None, 'two']")

    screen = answered(pane, "/show on", "told[on]")
    assert ("row 9\n" in screen, "row 10" in screen, "status " in screen) == (True, False, True)
    assert "row 0" not in answered(pane, "/show", "told[]")
    answered(pane, "/show on", "told[on]")
    screen = answered(pane, "/reload", "Reloaded.")
    assert ("row 0" in screen, "status " in screen) == (False, False)


def test_headless_every_question_is_declined(server, agent_dir):
    add_extension(agent_dir, ASKING)
    done = dexter("-p", "/show on", "/ask")
    assert (done.returncode, done.stdout) == (0, "False None None False None 0\n")
    assert "told[on]" in done.stderr


def test_a_tool_call_runs_only_after_a_clear_yes(tui, server, agent_dir, project):
    add_extension(agent_dir, GUARDING)
    long = Call("bash", {"command": "true\n" * 40 + "touch hidden-at-the-end"})
    server.script(Reply(calls=[touch("a"), touch("b")]), touch("c"), long, "Over.")
    pane = tui("work")
    choose(pane, "touch a", "yes")
    choose(pane, "Run it?\ntouch b", " ")
    pane.wait_for("Run it?\ntouch c")
    pane.send("s")
    pane.wait_for("Nothing matches.")
    pane.press("BSpace", "Enter")
    pane.wait_for("Run it?\ntrue")
    assert "touch hidden-at-the-end" in pane.everything()
    pane.press("Escape")
    pane.wait_for("Over.")
    assert [path.name for path in project.iterdir()] == ["a"]
    assert ["Declined." in text for text in tool_results(server.requests[-1])] == [0, 1, 1, 1]


def test_a_question_leaves_the_draft_and_the_queue_as_they_were(tui, server, agent_dir):
    add_extension(agent_dir, GUARDING)
    server.script(held := Held(touch("a")), "Steered.")
    pane = tui("work")
    held.reached()
    pane.send("steer")
    pane.type("half a thou")
    pane.wait_for("half a thou")
    held.release()
    cancel(pane, "Run it?")
    pane.wait_for(lambda screen: "Steered." in screen and "› half a thou" in screen)
    assert user_texts(server.requests[-1]) == ["work", "steer"]


def test_f5_escape_ends_a_prompt_that_an_extension_left_running(tui, server, agent_dir):
    add_extension(
        agent_dir,
        "def setup(api, tasks=[]):\n"
        "    start = lambda rest: tasks.append(asyncio.create_task(api.session.prompt(rest)))\n"
        "    api.register_command('later', start)\n",
    )
    server.script(Raw([], then="hang"))
    pane = tui("/later work")
    wait_until(lambda: server.requests)
    pane.wait_for(IDLE)
    pane.press("Escape")
    wait_until(lambda: server.requests[0]._abandoned)


def test_session_start_can_ask_and_shutdown_is_heard(new_pane, server, agent_dir):
    add_extension(agent_dir, GREETING)
    server.script("Earlier.")
    pane = new_pane()
    pane.run(DEXTER, "first")
    choose(pane, "Who?", "Ann")
    assert "hello Ann" in pane.wait_for(lambda screen: "Earlier." in screen and IDLE in screen)
    leave(pane)
    assert "Goodbye." in pane.everything()
    assert not (agent_dir / "debug.log").exists()


def test_f5_escape_during_session_start_loses_neither_the_prompt_nor_the_past(
    new_pane, server, agent_dir, project
):
    server.script("Earlier.", "Later.")
    dexter("-p", "first")
    add_extension(
        agent_dir,
        "async def stall(start):\n"
        "    if not pathlib.Path('stalled').exists():\n"
        "        pathlib.Path('stalled').touch()\n"
        "        await asyncio.Event().wait()\n"
        "def setup(api):\n"
        "    api.on(hooks.SessionStart, stall)\n",
    )
    pane = new_pane()
    pane.run(DEXTER, "-c", "second")
    pane.wait_for(lambda _: (project / "stalled").exists())
    pane.press("Escape")
    pane.wait_for("Interrupted.")
    answered(pane, "", "Later.")
    assert pane.everything().count("Earlier.") == 1
    assert user_texts(server.requests[-1]) == ["first", "second"]
