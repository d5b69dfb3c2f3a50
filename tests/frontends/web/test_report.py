"""The report says of each run what its command said, and offers only what is still open."""

import asyncio
import json
from pathlib import Path

import pytest

from dexter.agent.result import Result
from dexter.autonomy.build import report as build_reports
from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline.promoting import Request, promote
from dexter.autonomy.trail.folder import Part
from dexter.frontends.loops import build_report
from dexter.frontends.loops.voice import LoopVoice
from dexter.frontends.web.api.report import Overview, overview
from dexter.frontends.web.routing import Missing, Where
from dexter.frontends.web.runs.fanouts import MAX_TASKS
from dexter.frontends.web.runs.finding import one_run
from dexter.frontends.web.runs.from_reports import summed
from dexter.runtime.options import Options
from dexter.swarm.batch import Row
from dexter.swarm.fanout.entries import Entry
from dexter.swarm.fanout.saved import SavedRun
from dexter.system.paths import Place
from tests.support import builds, roadmaps, vortices
from tests.support.repos import commit, git
from tests.support.swarms import bash
from tests.support.web import chromium, page_of, served

MARKUP = "<img src=x onerror=alert(1)>"


def look():
    return asyncio.run(overview(Where(Path.cwd(), "here"), Overview()))


def run_named(id, folder="."):
    return asyncio.run(one_run(Path(folder).resolve(), id))


def offers(run):
    return [decision.kind for decision in run.decisions]


def as_if_killed(id):
    """The latest process left neither a last line nor a report."""
    folder = Place.TRAILS.path / run_named(id).trails[-1]
    lines = (folder / Part.ENTRIES).read_text().splitlines(keepends=True)
    (folder / Part.ENTRIES).write_text("".join(lines[:-1]) + '{"type": "clo')
    (folder / Part.SUMMARY).unlink()
    folder.rename(folder.with_name(folder.name[:-6] + "000000"))  # a closed trail is remembered


def test_each_version_of_a_build_is_shown_as_it_stands_and_paid_for_once(server, tmp_path):
    commit(".", {"GOAL.md": "# Goal\n\nMake files\n"})
    server.otherwise = builds.Builder()
    printed = builds.build("--no-sandbox").report
    id, branch = printed["run"], printed["branch"]
    run = run_named(id)
    assert (run.title, run.status, run.headline) == ("Make files", "finished", "1 of 1 proven")
    assert run.items[0].lines == (
        "`sh tests/alpha.sh` failed before it was built, and passes now.",
    )
    assert (run.spend.cost, run.cap, offers(run)) == (printed["cost"], "$20", ["merge"])

    git("branch", "selected-1", "HEAD~3")
    fork = run_named(f"{id}:selected-1")
    assert (fork.status, fork.items[0].standing, offers(fork)) == ("paused", "started", ["resume"])
    figures = look()["figures"]
    assert (figures["runs"], figures["counts"]) == (1, {"proven": 1})
    assert figures["spend"]["knownCost"] == printed["cost"] == fork.spend.cost

    git("clone", "-q", ".", clone := tmp_path / "clone")
    cloned = run_named(id, clone)
    assert (cloned.items[0].standing, cloned.spend, offers(cloned)) == ("built", None, ["resume"])

    commit(".", {"mine.txt": "mine"})
    moved = run_named(id)
    assert (moved.fate, moved.commit, offers(moved)) == ("moved", printed["commit"], ["merge"])
    squash = Request(options=Options(sandbox=False), branch=branch, squash=True)
    asyncio.run(promote(Repository.at(Path.cwd()), squash, LoopVoice()))
    assert (run_named(id).fate, offers(run_named(id))) == ("merged", [])

    git("switch", "-q", "selected-1")
    git("branch", "-f", "main", "main~1")
    git("branch", "-D", branch)
    assert (run_named(id).fate, offers(run_named(id))) == ("removed", [])
    assert look()["figures"]["counts"] == {"open": 1}

    git("branch", branch, printed["commit"])
    as_if_killed(id)
    killed = run_named(id)
    assert (killed.status, killed.items[0].standing) == ("interrupted", "built")
    assert offers(killed) == ["resume"]
    for bad in ("", "../x", f"{id}:--all", "*", "0" * 8):
        with pytest.raises(Missing):
            run_named(bad)


def test_what_failed_in_a_build_comes_with_its_output_and_the_commands_warnings(tmp_path):
    (output := tmp_path / "output").write_text("x" * 9000 + "\n\x1b[31mexpected 3\x1b[0m\n")
    features = (
        build_reports.Verdict("a", "A", "set aside", reason="It failed", output=str(output)),
        build_reports.Verdict("b", "B", "broken", reason="It fails", output="/gone"),
    )
    report = build_reports.Report(
        run="r", branch="b", commit="c", status="finished", features=features, check="make",
        check_passed=True, known_failures=("old",), deleted_tests=("t.py",), flaky=("make",),
    )  # fmt: skip
    run, words = summed(report), build_report.in_words(report, lambda *more: "dexter build")
    assert offers(run) == ["retry", "repair"] and "To merge" not in words
    assert len(run.warnings) == 3 and all(line in words for line in (*run.warnings, *run.facts))
    assert run.items[0].output.endswith("x\nexpected 3") and len(run.items[0].output) < 9000
    assert (run.items[1].output, run.counts) == (None, {"failed": 2})


def test_only_red_to_green_is_proven_and_a_block_is_open_while_the_roadmap_has_it(server):
    roadmaps.plan(roadmaps.item("A1"), "- [ ] A2: say so\n", roadmaps.item("A3"))
    server.otherwise = roadmaps.Worker(A3=[[bash("echo no > A3.txt")]])
    id = roadmaps.keepalive("--check", "true", "--worktree").report["run"]
    run = run_named(id)
    standings = [("red to green", "proven"), ("broke nothing", "unproven"), ("blocked", "failed")]
    assert [(item.standing, item.outcome) for item in run.items] == standings
    assert offers(run) == ["merge", "blocked"]

    git("merge", "-q", "dex/keepalive")
    assert (run_named(id).fate, offers(run_named(id))) == ("merged", ["blocked"])
    text = Path("ROADMAP.md").read_text()
    commit(".", {"ROADMAP.md": text[: text.index(" BLOCKED")] + "\n"})
    assert offers(run_named(id)) == []

    as_if_killed(id)
    killed = run_named(id)
    assert [(item.standing, item.outcome) for item in killed.items] == standings
    assert killed.status == "interrupted"


def test_a_huge_fanout_is_counted_whole_and_listed_in_part(project, agent_dir):
    key = "sk-" + "0123456789abcdef" * 3
    (agent_dir / "auth.json").write_text(json.dumps({"openai": {"type": "api_key", "key": key}}))
    leaky = Entry(f"Use {key} {'and so on ' * 12}{key}")
    saved = SavedRun.new([leaky, *(Entry(f"Task {n}") for n in range(2, 10_001))])
    saved.amend(Options(cwd=str(project)), None)
    saved.begin(handed_over=False)

    def finish(number, status, error=None):
        saved.keep(Row(number, None, 0, result=Result(status=status, error=error)))

    finish(1, "done")
    finish(9000, "failed", "HTTP 400")
    run = run_named(saved.id)
    assert (run.status, run.project, run.decisions) == ("running", "here", ())
    assert run.counts == {"unproven": 1, "failed": 1, "open": 9998}
    assert (len(run.items), run.items[0].title) == (MAX_TASKS, "Task 9000")

    finish(2, "limit", "The run reached --max-cost 5")
    saved.close()
    (Place.RUNS.path / "damaged_00000000.jsonl").write_text('{"type": "tasks"}\n\0[')
    (listed,) = (seen := look())["own"]["runs"]
    assert listed["headline"] == "1 of 10,000 done, 1 failed, 1 limit"
    assert [(d["cap"], d["higher"]) for d in listed["decisions"]] == [("maxCost", "10")]
    assert listed["title"].endswith("…") and key[:12] not in listed["title"]
    assert len(json.dumps(seen)) < 5000 and "proven" not in seen["figures"]["counts"]


def test_the_page_follows_a_vortex_and_shows_its_words_as_text(server):
    vortices.scored(**{"GOAL.md": MARKUP})
    server.otherwise = vortices.Improver(vortices.scoring(7), "echo 'exit 1' > code.sh")
    with served() as web, chromium() as browser, page_of(browser, web) as page:
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.get_by_role("link", name="Start a build").get_attribute("href") == "#/build"
        flags = ("--iterations", 2, "--eval-runs", 2, "--target", 9)
        vortices.vortex("--eval", f"sh eval.sh # {MARKUP}", *flags)

        page.wait_for_event("request", lambda request: "&open=10&" in request.url)
        waiting = page.get_by_role("region", name="Needs your decision")
        waiting.get_by_role("button", name="Raise the cap").wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        waiting.get_by_role("link", name=MARKUP).click()

        plot = page.get_by_role("slider")
        plot.press("ArrowLeft")
        assert plot.get_attribute("aria-valuetext") == "Iteration 1, kept: 7 · Change 1"
        marks = plot.locator("[data-mark]").evaluate_all("all => all.map(e => e.dataset.mark)")
        assert sorted(marks) == ["baseline", "best", "kept", "no score", "target"]
        assert MARKUP in page.locator(".verdicts").inner_text()
        assert page.locator("main img").count() == 0
