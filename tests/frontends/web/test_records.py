"""Past sessions, spend and the learning graph."""

import json
import os
import time
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from dexter.extensions.learning.store import Heal, Heals
from dexter.extensions.memory import session_search
from dexter.extensions.memory.store import Contents, MemoryFile
from dexter.frontends.web.api import sessions as api
from dexter.frontends.web.api.learning import learning
from dexter.frontends.web.api.spend import Range, spend
from dexter.frontends.web.routing import Nothing
from dexter.frontends.web.transcripts import id_of
from dexter.guard import vault
from dexter.runtime.remote import Remote
from dexter.system.errors import InputError
from tests.support.command import dexter
from tests.support.records import ask, call, line, reply, result, saved, write_ledger
from tests.support.transcripts import user, write_session
from tests.support.waiting import SECONDS
from tests.support.web import chromium, page_of, served

MARKUP = "<img src=x onerror=alert(1)>"
UUID = "d89d1ce6-777a-4025-a21b-3699e8e61c1a"
DAY_MS = 86_400_000


def aged(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)
    return path


def listed(**wanted):
    return ask(api.sessions, api.Wanted(**wanted))


def titles(**wanted):
    return [session["title"] for session in listed(**wanted)["sessions"]]


def learn(project, note):
    heal = Heal("make migrate", "no table", remedy="Apply database migrations", worked=1, rank=1)
    Heals(project).change("h", lambda _: heal)
    MemoryFile("memory", project).change(lambda _: Contents((note,)), "tool")


def test_sessions_come_newest_first_in_pages_with_the_command_that_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(api, "PAGE", 2)
    aged(saved("old", user("Old\nand long"), id=UUID), 30)
    new = aged(saved("new one", user("New"), {"type": "session_info", "name": "Named"}), 10)
    gone = aged(saved("far", user("Far"), cwd=tmp_path / "gone"), 20)
    new.with_name("link.jsonl").symlink_to(write_session(tmp_path / "x.jsonl", user("Linked")))
    assert titles() == ["Named", "Old"]
    assert titles(everywhere=True) == ["Named", "Far"]
    assert titles(everywhere=True, skip=listed(everywhere=True)["next"]) == ["Old"]
    commands = [session["command"] for session in listed()["sessions"]]
    assert commands == [f"dexter --session '{new}'", f"dexter --session {UUID}"]
    assert ask(api.session, api.Named(id_of(gone)))["command"] == f"dexter --fork {gone}"


def test_a_session_on_another_machine_is_named_and_resumed_by_its_host():
    far = saved("far", user("Far"), cwd=Remote.parse("box:my app").stand_in(), id=UUID)
    shown = ask(api.session, api.Named(id_of(far)))
    assert shown["folder"] == "box:~/my app"
    assert shown["command"] == f"dexter --remote 'box:~/my app' --session {UUID}"


def test_a_search_needs_every_word_marks_it_and_says_what_it_left_out(monkeypatch):
    vault.record("TOKEN", vault.Entry(secret := "hunter2-hunter2"))
    path = aged(saved("a", user(f"Hi {secret}"), reply(f"The Cart's total is {secret}")), 10)
    saved("b", user("Only the total"))
    [found] = listed(search="total cart")["sessions"]
    [match] = found["matches"]
    assert match["pieces"] == ["The ", "Cart", "'s ", "total", " is [dexter-masked:TOKEN]"]
    assert json.loads(path.read_bytes()[match["at"] :])["message"]["role"] == "assistant"
    assert found["title"] == "Hi [dexter-masked:TOKEN]"
    with pytest.raises(InputError, match="needs a word"):
        listed(search="?!")
    monkeypatch.setattr(session_search, "MAX_SEARCHED_BYTES", 1)
    assert listed(search="cart")["unsearched"] == 1


def test_spend_equals_that_of_dexter_usage(agent_dir):
    now = time.time() * 1000
    write_ledger(
        agent_dir / "ledger" / "a.jsonl",
        (now - 40 * DAY_MS, "a/big", {"input": 7, "knownCost": 4}),
        (now - DAY_MS, "a/big", {"input": 10, "knownCost": 0.1, "estimated": 1}),
        (now, "a/big", {"output": 5, "cacheRead": 3, "knownCost": 0.2}),
        (now, "b/local", {"input": 2, "unpriced": 1}),
    )
    (agent_dir / "ledger" / "torn.jsonl").write_text("{")
    for days, since, requests in ((None, date.min, 4), (7, date.today() - timedelta(6), 3)):
        ours = ask(spend, Range(days))
        theirs = json.loads(dexter("usage", "--json", "--since", since).stdout)
        assert ours["total"]["requests"] == requests and len(ours["warnings"]) == 1
        for name, value in ours["total"].items():
            assert value == theirs["total"][name]
            for model, row in theirs["model"].items():
                assert ours["models"][model][name] == row[name]
            for day, row in theirs["day"].items():
                assert sum(part[name] for part in ours["days"][day].values()) == row[name]


def test_the_graph_is_masked_and_outlives_a_damaged_file(project, agent_dir):
    learn(project, "Database migrations need hunter2-hunter2")
    vault.record("TOKEN", vault.Entry("hunter2-hunter2"))
    (agent_dir / "skill-usage.json").write_text("{")
    graph = ask(learning, Nothing())
    [edge] = (edge for edge in graph["edges"] if edge["kind"] == "heal_memory")
    assert (edge["source"], edge["target"]) == ("heal:h", "memory:1")
    assert edge["words"] == ["database", "migration"]
    assert "hunter" not in str(graph) and graph["unusedSkills"] > 0
    assert "skill-usage.json" in graph["warnings"][0]


def test_the_views_in_a_browser(project, agent_dir):
    filler = [reply(f"**Step {n}**") for n in range(40)]
    asked = reply(MARKUP, call("bash", command=MARKUP)), result(f"{MARKUP} ran")
    path = saved("a", user(MARKUP), *filler, reply("The **needle**"), *filler, *asked)
    write_ledger(agent_dir / "ledger" / "a.jsonl", (time.time() * 1000, MARKUP, {"unpriced": 1}))
    learn(project, f"{MARKUP} database migrations")
    at_bottom = "e => e.scrollHeight - e.scrollTop - e.clientHeight < 2"

    def append(*entries):
        with path.open("ab") as file:
            file.writelines(map(line, entries))

    expect.set_options(timeout=SECONDS * 1000)
    with served() as web, chromium() as browser, page_of(browser, web, "#/sessions") as page:
        page.get_by_role("searchbox").fill("needle")
        page.locator("mark").click()
        expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
        expect(page.locator(".found strong")).to_be_in_viewport()

        page.evaluate(
            """async ([module, id]) => document.querySelector("main").replaceChildren(
                window.shown = (await import(module)).transcript(id, {live: true}))""",
            [f"/files/{web.token}/parts/transcript/transcript.js", id_of(path)],
        )
        body = page.locator(".transcript-body")
        expect(page.locator(".reply").last).to_have_text(MARKUP)
        page.evaluate("shown.writing('Nearly do')")
        expect(page.get_by_text("Nearly do")).to_be_in_viewport()
        append(reply("Nearly done"))
        expect(page.locator(".reply").last).to_be_in_viewport()
        expect(page.locator(".reply").last).to_have_text("Nearly done")
        page.evaluate("shown.writing('Nearly don')")
        expect(page.locator(".draft")).to_be_hidden()
        page.locator("summary").click()
        expect(page.locator(".opened pre")).to_have_text([MARKUP, f"{MARKUP} ran"])
        page.mouse.wheel(0, -900)
        expect(page.locator(".reply").last).not_to_be_in_viewport()
        append(reply("More"))
        expect(page.locator(".reply").last).to_have_text("More")
        assert not body.evaluate(at_bottom) and not page.locator("main img").count()

        page.get_by_role("link", name="Spend").click()
        expect(page.get_by_role("row", name=MARKUP)).to_contain_text("price unknown")

        page.get_by_role("link", name="Learning").click()
        page.get_by_role("button", name="make migrate").press("ArrowDown")
        expect(page.get_by_label("Details").get_by_role("heading").first).to_contain_text(MARKUP)
        expect(page.locator("path.near").first).to_be_visible()
