"""The timeline's routes in this process, and its view in a browser."""

import json
import os
from pathlib import Path

import pytest

from dexter.autonomy.repository import Busy
from dexter.autonomy.timeline import changes
from dexter.autonomy.trail import entries, reading
from dexter.autonomy.trail.writing import Trail
from dexter.frontends.web.api import promotion, timeline
from dexter.frontends.web.api.timeline import Branch, Commit, Jump, Removal, Seen
from dexter.frontends.web.routing import Missing, Where
from dexter.guard.spend import Spend
from dexter.system.errors import DexterError, InputError
from tests.autonomy.timeline.using import branch, here, type_advice
from tests.support.repos import commit, git, write
from tests.support.waiting import until
from tests.support.web import chromium, page_of, served

RUN = "2026-01-01-abcdef"
MARKUP = "<img/src=x/onerror=alert(1)>é"
VERSION = f"dex/{MARKUP}"


def where():
    return Where(Path.cwd(), "here")


def stage(name, files=(), agent_commits=0, **event):
    record = {"version": 1, "loop": "cron", "run": RUN, "event": event}
    record["agent_commits"] = agent_commits
    heading = f"dex: {name} completed [cycle:1] [feature:{MARKUP}]\n\n[checkpoint:{name}:1]"
    return commit(".", files, f"{heading}\n\nDexter-Record: {json.dumps(record)}")


@pytest.fixture
def stages():
    commit(".", {"app.txt": "one\n"}, "Start")
    git("switch", "-qc", VERSION)
    plan = stage("plan", {"plan.md": f"# The {MARKUP}\n"}, main="main")
    return plan, stage("implement", {"app.txt": f"-- {MARKUP}\n"})


def trail_of(*words):
    """Of a run that this process is making."""
    (trail := Trail()).open("build", ["build", *words], Path.cwd())
    places = {"checkout": os.getcwd(), "repository": str(here().shared)}
    trail.add(entries.Placed(run=RUN, branch=VERSION, **places))
    return trail


async def test_the_graph_is_sent_only_when_it_has_changed():
    assert "not in a git repository" in (await timeline.timeline(where(), Seen()))["problem"]
    git("init", "-q", "-b", "main")
    seen = ""
    for change, nodes in [
        (str, 0),
        (lambda: commit("."), 1),
        (lambda: git("switch", "-c", "b"), 1),
        (lambda: (git("worktree", "add", "--detach", "../linked"), os.chdir("../linked")), 1),
        (lambda: git("switch", "main"), 1),
    ]:
        change()
        answer = await timeline.timeline(where(), Seen(seen))
        assert len(answer["timeline"].nodes) == nodes
        seen = answer["seen"]
        assert "timeline" not in await timeline.timeline(where(), Seen(seen))


async def test_a_step_is_its_whole_attempt_and_runs_nothing_of_the_repository(stages, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-proj-4f2a9c77ce03a4519d887d")
    monkeypatch.setattr("dexter.frontends.web.cleaning._known", {})
    commit(".", {".gitattributes": "* diff=x filter=x\n", "own.txt": f"{key}\n"}, "The agent's")
    made = stage("verify", {"a b.md": "**b**", "long.md": "x\n" * 40_000}, agent_commits=1)
    for name in ("diff.external", "diff.x.command", "diff.x.textconv", "filter.x.clean"):
        git("config", name, "touch ran;:")
    step = await timeline.step(where(), Commit(made))
    assert "b/own.txt" in step["patch"] and "b/a b.md" in step["patch"]
    assert "app.txt" not in step["patch"] and key not in step["patch"]
    assert not Path("ran").exists() and not step["cut"] and not step["making"]
    assert step["documents"] == [
        {"name": "a b.md", "tree": [["p", {}, "", ["strong", {}, "b"], ""]]},
        {"name": "long.md", "tree": None},
    ]
    monkeypatch.setattr(changes, "MAX_PATCH_BYTES", 1000)
    step = await timeline.step(where(), Commit(made))
    assert len(step["patch"]) <= 1001 and step["cut"] == f"git diff {stages[1]} {made}"
    assert "+one" in (await timeline.step(where(), Commit(git("rev-parse", "main"))))["patch"]
    with pytest.raises(Missing):
        await timeline.step(where(), Commit("0" * 40))


async def test_a_step_has_the_cost_and_the_checks_of_its_trail(stages):
    trail, usage = trail_of(), Spend(1, 10, 5, unpriced=1)
    trail.add(entries.AgentStarted(agent=1, stage="plan"))
    trail.add(entries.AgentEnded(agent=1, status="done", usage=usage))
    trail.add(entries.CheckStarted(check=2, command="make"))
    trail.add(entries.CheckEnded(check=2, code=0, output="\x1b[32mok"))
    trail.add(entries.Recorded(commit=stages[0], subject="", agents=(1,), checks=(2,)))
    making = (await timeline.step(where(), Commit(stages[0])))["making"]
    assert making["usage"] == usage
    check = {"command": "make", "shouldFail": False, "code": 0, "output": "ok", "durationMs": 0}
    assert making["checks"] == [check]
    assert (await timeline.timeline(where(), Seen()))["busy"]["run"] == RUN
    trail.close(0, None)
    assert (await timeline.timeline(where(), Seen()))["busy"] is None


async def test_a_jump_that_fails_still_says_where_the_changes_are(stages):
    write("draft.txt")
    git("branch", "selected-1", stages[0])
    git("config", "filter.broken.required", "true")
    git("config", "filter.broken.clean", "cat")
    write(".git/info/attributes", "app.txt filter=broken\n")
    with pytest.raises(DexterError, match=r"failed.*To get them back: git cherry-pick"):
        await timeline.jump(where(), Jump("selected-1", "discard"))


async def test_only_what_was_shown_is_removed_and_it_can_be_restored(stages):
    git("branch", "selected-1", stages[0])
    shown = await timeline.removal(where(), Branch(VERSION))
    assert shown["named"] == [f"Cycle 1: Implement, {MARKUP}"]
    later = stage("verify")
    with pytest.raises(InputError, match="has changed since you were asked"):
        await timeline.remove(where(), Removal(VERSION, frozenset(shown["commits"])))
    removed = await timeline.remove(where(), Removal(VERSION, frozenset([stages[1], later])))
    assert branch() == "main" and VERSION not in git("branch")
    type_advice(removed["said"], "To get it back: ")
    assert git("rev-parse", VERSION) == later


async def test_a_promotion_takes_the_flags_of_its_run_and_any_name(stages, server):
    flags = ("--provider", "scripted", "--model=model", "--sandbox", "--no-sandbox", "--no-approve")
    trail_of("--check", "false", *flags, "--thinking", "off").close(0, None)
    git("update-ref", "refs/heads/--squash", stages[1])
    wanted = promotion.Promotion("--squash", check="test -f plan.md", max_cost=0.5)
    with here().held(), pytest.raises(Busy):
        await promotion.promote(where(), wanted)
    plan = await promotion.promotion(where(), wanted)
    assert (
        " ".join(plan["flags"]) == "--model=scripted/model --no-sandbox --no-approve --thinking=off"
    )
    assert (plan["into"], plan["check"]) == ("main", None)
    started = await promotion.promote(where(), wanted)
    with pytest.raises(Busy):  # a double click
        await promotion.promote(where(), wanted)
    assert (await timeline.timeline(where(), Seen()))["busy"]["promoting"]
    await until(lambda: not reading.summary(started.trail).running)
    assert {"--max-cost=0.5", *plan["flags"]} < set(reading.summary(started.trail).opened.words)
    ended = await promotion.promoted(where(), started)
    assert ended["promoted"]["passed"] == ["test -f plan.md"], ended
    assert git("rev-parse", "main^2") == stages[1]
    merge = await timeline.step(where(), Commit(git("rev-parse", "main")))
    assert [check["command"] for check in merge["making"]["checks"]] == ["test -f plan.md"]
    assert (await timeline.jump(where(), Jump("--squash")))["branch"] == branch() == "--squash"


@pytest.mark.long
def test_clicks_and_keys_go_back_and_remove_and_markup_stays_text(stages):
    write("draft.txt")
    with served() as web, chromium() as browser, page_of(browser, web, "#/timeline") as page:

        def press(name):
            page.get_by_role("button", name=name, exact=True).click()

        page.get_by_role("insertion").get_by_text(f"-- {MARKUP}").wait_for()
        page.get_by_role("listbox").press("ArrowDown")
        page.get_by_role("heading", name=f"The {MARKUP}").wait_for()
        with here().held():
            press("Go back to here")
            page.get_by_role("dialog").get_by_role("link", name="See the run").wait_for()
        press("Close")
        page.get_by_role("option", name=f"Cycle 1: Plan, {MARKUP}, on {VERSION}").dblclick()
        page.get_by_role("dialog").get_by_text("draft.txt").wait_for()
        press("Discard")
        advice = page.get_by_text("git cherry-pick").inner_text()
        assert git("rev-parse", "HEAD") == stages[0] and not Path("draft.txt").exists()
        page.get_by_role("option", name=f"on {branch()}, you are here", selected=True).wait_for()

        page.get_by_role("button", name=VERSION).click()
        press("Remove this version")
        lost = page.get_by_role("dialog").get_by_role("listitem")
        assert lost.inner_text() == f"Cycle 1: Implement, {MARKUP}"
        press("Remove")
        page.get_by_text("To get it back").wait_for()
        assert VERSION not in git("branch") and not page.locator("main img").count()
        stage("tasks")
        page.get_by_role("option", name="Cycle 1: Tasks").wait_for()
    type_advice(f":{advice}", ":")
    assert Path("draft.txt").exists()
