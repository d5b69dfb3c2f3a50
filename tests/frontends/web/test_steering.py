"""Starting, following and resuming the real commands, by the page's routes and in a browser."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from dexter.autonomy.repository import Busy
from dexter.autonomy.trail import reading
from dexter.frontends.web.api import building, live, steering
from dexter.frontends.web.api.steering import Resume
from dexter.frontends.web.routing import Nothing, Where
from dexter.frontends.web.runs.finding import every_run, one_run
from dexter.frontends.web.starting.choices import Choices
from dexter.system import services
from dexter.system.errors import InputError
from tests.support import builds, fanouts, vortices
from tests.support.repos import git, write
from tests.support.waiting import until
from tests.support.web import chromium, page_of, served

MARKUP = "<img/src=x/onerror=alert(1)>"
LIST_OF_CHECKS = """async (code) => {
  const { Activity } = await import(new URL("parts/run/activity.js", document.scripts[0].src));
  const activity = Object.assign(new Activity(), { checksBeginItems: true });
  const owners = [{ shouldFailFor: "beta", item: null }, {}, { item: "alpha" }];
  const entries = owners.flatMap((of, check) => [
    { type: "checkStarted", check, command: "make ", ...of },
    { type: "checkEnded", check, code }]);
  activity.hear({ entries });
  return [...activity.list.children].map((row) => row.textContent);
}"""


@pytest.fixture
def where(project):
    yield Where(project, "here")
    for name in services.names():
        services.stop(name)


async def ended(started):
    return await until(lambda: (trail := reading.summary(started["trail"])).closed and trail)


async def only_run(where):
    (found,) = await every_run(where.here)
    return found.run


async def test_a_resume_goes_on_with_the_version_that_is_shown_or_refuses(where, server):
    server.otherwise = builds.Builder()
    choices = Choices(check="true", max_cost="1", auto=True, step=True, no_sandbox=True)
    started = await building.start(where, wanted := building.Start(goal="Go", choices=choices))
    with pytest.raises(Busy):
        await building.start(where, wanted)
    assert (await building.plan(where, Nothing()))["trail"] == started["trail"]
    first = await ended(started)
    look = await live.trail(where, live.Look(first.id, 0))
    assert (look["run"], look["ending"]["code"]) == (first.run, 3)
    assert (await live.trail(where, live.Look(first.id, look["offset"])))["entries"] == []

    git("switch", "-qc", "selected-1", "HEAD~")
    earlier = (await building.plan(where, Nothing()))["earlier"]
    assert (earlier.branch, earlier.next, earlier.choices) == ("selected-1", "clarify", choices)
    other, shown = git("rev-parse", "HEAD"), Resume(first.run, f"dex/{first.run}")
    with pytest.raises(InputError, match="name a higher one"):
        await steering.resume(where, replace(shown, caps={"maxCost": 0.5}))
    write("mine.txt")
    with pytest.raises(InputError, match=r"uncommitted changes \(mine\.txt\)"):
        await steering.resume(where, shown)
    Path("mine.txt").unlink()
    await ended(await steering.resume(where, replace(shown, caps={"maxCost": 2})))
    assert builds.checkpoints(shown.branch) == ["clarify:0", "constitution:0"]
    assert git("rev-parse", "selected-1") == other
    assert (await one_run(where.here, first.run)).max_cost == 2


@pytest.mark.long
async def test_a_vortex_is_resumed_only_on_its_own_branch(where, server):
    server.otherwise = vortices.Improver(vortices.scoring(6))
    vortices.scored()
    vortices.vortex(*vortices.EVAL, "--eval-runs", 2, "--iterations", 1, "--max-tokens", 10)
    shown = Resume((await only_run(where)).id, "main", {"maxTokens": 1e6})
    git("switch", "-qc", "other")
    with pytest.raises(InputError, match="Jump to main"):
        await steering.resume(where, shown)
    git("switch", "-q", "main")
    assert (await ended(await steering.resume(where, shown))).run == shown.id
    assert Path("code.sh").read_text() == "echo 6\n"


async def test_a_fanout_is_resumed_under_a_higher_cap(where, server):
    server.otherwise = "Done."
    fanouts.fanout(["Say it"], "--max-tokens", 10)
    (decision,) = (run := await only_run(where)).decisions
    await steering.resume(where, Resume(run.id, caps={decision.cap: 1e6}))
    await until(lambda: not services.names())
    assert (await only_run(where)).status == "finished"


def test_a_build_is_started_and_answered_in_the_browser_and_markup_stays_text(where, server):
    question = {"question": f"Which {MARKUP}?", "assumption": MARKUP}
    server.otherwise = builds.Builder(
        clarify=lambda ask: [builds.put(ask.owes[0], "-\n"), builds.submit(questions=[question])]
    )
    with (
        served() as web,
        chromium() as browser,
        page_of(browser, web, "#/build", reduced_motion="reduce") as page,
    ):

        def press(name):
            page.get_by_role("button", name=name, exact=True).click()

        page.get_by_label("Goal", exact=True).fill(f"Make {MARKUP}")
        page.get_by_label("Check", exact=True).fill(f"echo '{MARKUP}'")
        page.get_by_text("More", exact=True).click()
        page.get_by_label("Turn the sandbox off").check()
        page.get_by_label("Pause after each stage").check()
        write("GOAL.md", "From the editor\n")
        press("Start")
        press("Keep my text")
        press("Start")
        page.get_by_text(question["question"], exact=True).wait_for()
        page.get_by_label("Your answer").fill("This one")
        page.get_by_role("option", name="echo").click()
        assert page.get_by_label("Output").inner_text().strip() == MARKUP
        page.get_by_role("button", name="Answer", exact=True).dblclick()
        page.get_by_role("button", name="Resume").wait_for()
        assert page.locator("main :focus").count() == 1
        assert page.locator(".toast[data-tone=bad]").count() == 0
        press("Clarify, done")
        page.get_by_role("option", name="Clarify", selected=True).wait_for()
        assert page.get_by_role("heading", level=1).inner_text() == f"Make {MARKUP}"
        assert page.locator("main img").count() == 0
        page.goto(f"{web.address}#/run?id=gone")
        page.get_by_text("That did not work").wait_for()
        assert page.get_by_role("heading", level=1).inner_text() == "Run"
        rows = page.evaluate(LIST_OF_CHECKS, 1)
        failed = "make failed, exit 1"
        assert rows == ["beta", "make fails, as it should", failed, "alpha", failed]
    assert "The user says: This one" in git("show", "HEAD:specs/clarifications.md")
