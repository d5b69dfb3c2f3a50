"""From a goal to a new main line, by clicks and typing alone. Git is asked after each step."""

import re
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from dexter.testing import Call, Raw, Reply, streams
from tests.support.builds import CHECK, Builder, checkpoints, put, submit, undisturbed
from tests.support.command import dexter
from tests.support.repos import commit, git, write
from tests.support.requests import tool_results
from tests.support.swarms import prompt_of
from tests.support.trails import stop_all
from tests.support.waiting import wait_until
from tests.support.web import chromium, page_of, served

MARKUP = "<img/src=x/onerror=alert(1)>"
STAGES = undisturbed(1)
LOST = "Dexter cannot be reached"


class Model:
    """It builds one feature and resolves one conflict. Three of its replies stop after their first
    words, until the test lets them go on."""

    def __init__(self):
        self.gates = {name: threading.Event() for name in ("specify", "plan", "resolve")}
        self.versions = iter(["first", "second"])
        self.builder = Builder(
            clarify=self.clarify, specify=self.slow, plan=self.slow, implement=self.implement
        )

    def __call__(self, request):
        if "Conflicted files" not in prompt_of(request):
            return self.builder(request)
        if not (results := tool_results(request)):
            return Call("read", {"path": "notes.txt"})
        edit = {"oldText": results[0], "newText": "mine and second\n"}
        call = Call("edit", {"path": "notes.txt", "edits": [edit]})
        return "Resolved." if results[1:] else self.gated("resolve", [call])

    def clarify(self, ask):
        question = {"question": "Which colour?", "assumption": "Any."}
        return [*(put(path, "Notes\n") for path in ask.owes), submit(questions=[question])]

    def slow(self, ask):
        return [self.gated(ask.stage, self.builder.honest(ask)[0].calls)]

    def implement(self, ask):
        return [Reply(calls=[put("alpha.txt", "ok\n"), put("notes.txt", next(self.versions))])]

    def gated(self, name, calls):
        words = f"I {name} {MARKUP} now."

        def events(request):
            for event in streams.events_for(Reply(words, calls), request, len(name)):
                yield event
                if words in str(event):
                    self.gates[name].wait()

        return lambda request: Raw(events(request))


class Story:
    def __init__(self, page, model):
        self.page, self.model = page, model

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click()

    def see(self, text):
        self.page.get_by_text(text).first.wait_for()

    def lose_the_connection(self, meanwhile=lambda: None):
        self.page.context.set_offline(True)
        meanwhile()
        self.see(LOST)
        self.page.context.set_offline(False)
        self.page.get_by_text(LOST).wait_for(state="hidden")

    def start_and_answer(self):
        self.press("Start a build", "link")
        self.page.get_by_role("textbox", name="Goal").fill("Make a file that says ok")
        self.page.get_by_role("textbox", name="Check").fill(CHECK)
        self.press("Start")
        self.see("Which colour?")
        assert branch().startswith("dex/") and checkpoints() == []
        assert git("show", "HEAD:GOAL.md") == "Make a file that says ok"

        self.page.get_by_role("textbox", name="Your answer").fill("Blue")
        self.lose_the_connection()
        self.press("Answer")
        self.see(f"I specify {MARKUP} now.")
        assert "Which colour? The user says: Blue" in git("show", "HEAD:specs/clarifications.md")
        assert checkpoints() == STAGES[:4]

    def end_the_server(self, web):
        web.process.terminate()
        web.process.wait()
        self.see(LOST)
        self.model.gates["specify"].set()
        wait_until(lambda: "plan" in self.model.builder.steps(), 60)
        assert checkpoints() == STAGES[:5]
        assert f"build runs in {Path.cwd()}" in dexter("doctor").stdout

    def open_the_new_address_in_another_tab(self, web):
        self.see("Dexter was started anew")
        with self.page.context.new_page() as other:
            other.goto(web.address)
            self.see(f"I plan {MARKUP} now.")

    def pause(self):
        self.press("Pause")
        self.see("Pausing after this step")
        self.model.gates["plan"].set()
        self.page.get_by_role("button", name="Resume").wait_for()
        assert checkpoints() == STAGES[:6] and is_clean()

    def resume(self):
        self.press("Resume")
        self.page.get_by_role("link", name="Make this the new main").wait_for()
        steps = self.model.builder.steps()
        assert checkpoints() == STAGES and len(steps) == len(set(steps))
        assert git("show", "HEAD:notes.txt") == "first" and is_clean()

    def jump_back_and_save(self, first):
        built, tasks = git("rev-parse", first), git("rev-parse", ":/checkpoint:tasks:1")
        write("draft.txt", "An idea")
        self.lose_the_connection(lambda: self.press("Timeline", "link"))  # its code is not here yet
        self.page.get_by_role("option", name="Cycle 1: Tasks").click()
        self.page.get_by_role("heading", name="Tasks", exact=True).wait_for()
        self.press("Go back to here")
        self.page.get_by_role("dialog").get_by_text("draft.txt").wait_for()
        self.press("Save")
        self.see("You went back to Cycle 1: Tasks")
        assert git("rev-parse", "HEAD", f"{first}~").split() == [tasks, built]
        assert git("show", f"{first}:draft.txt") == "An idea"
        assert branch() != first and is_clean() and not Path("draft.txt").exists()

    def build_a_second_version(self, first):
        before, paid = git("rev-parse", first), len(self.model.builder.asks)
        self.page.get_by_role("link", name="Build on from here").first.click()
        self.press("Start")
        self.page.get_by_role("link", name="Make this the new main").wait_for()
        assert self.model.builder.steps()[paid:] == ["implement", "verify", "learnings"]
        assert checkpoints() == STAGES and git("show", "HEAD:notes.txt") == "second"
        assert git("rev-parse", first) == before and is_clean()

    def compare_the_reports(self, second):
        verdict = self.page.get_by_role("region", name="Results").inner_text()
        self.press("Report", "link")
        rows = self.page.get_by_role("region", name="Runs").get_by_role("listitem")
        row, said = rows.filter(has_text=second).inner_text(), dexter("build", "--auto").stdout
        cost = float(re.search(r"Cost: \$([\d.]+)", said)[1])
        assert float(re.search(r"\$([\d.]+)", row)[1]) == pytest.approx(cost, abs=0.0051)
        assert f"Finished on {second}: 1 of 1 proven" in said and "1 of 1 proven" in row
        proof = "sh tests/alpha.sh failed before it was built, and passes now."
        assert proof in verdict and proof in said.replace("`", "")
        self.see("A build's versions count as one.")

    def promote_through_a_conflict(self, second):
        git("switch", "-q", "main")
        mine = commit(".", {"notes.txt": "mine\n"}, f"Note {MARKUP}")
        self.press("Timeline", "link")
        self.see(f"Note {MARKUP}")
        self.page.get_by_role("button", name=second).click()
        self.press("Make this the new main")
        self.page.get_by_role("spinbutton", name="Cap").fill("1.5")
        self.press("Check and merge")
        self.see("within 30 turns and $1.5")
        self.see("There are conflicts in notes.txt")
        self.see(f"I resolve {MARKUP} now.")
        assert git("rev-parse", "main") == mine and is_clean()

        self.model.gates["resolve"].set()
        self.see(f"main now has {second}")
        self.see("An agent resolved the conflicts in notes.txt")
        assert git("rev-parse", "main^@").split() == [mine, git("rev-parse", second)]
        assert Path("notes.txt").read_text() == "mine and second\n" and is_clean()
        self.press("Close")

    def remove(self, first, second):
        before = git("rev-parse", "main", second)
        self.page.get_by_role("button", name=first).click()
        self.press("Remove this version")
        self.page.get_by_role("dialog").get_by_text("Cycle 1: Implement").wait_for()
        self.press("Remove")
        self.see("To get it back")
        assert git("branch", "--format=%(refname:short)").split() == ["main", second]
        assert git("rev-parse", "main", second) == before and is_clean()


def branch():
    return git("branch", "--show-current")


def is_clean():
    return not git("status", "--porcelain")


@pytest.fixture
def scripted(server):
    server.otherwise = model = Model()
    yield model
    stop_all()
    for gate in model.gates.values():
        gate.set()


@pytest.mark.timeout(400)
def test_two_versions_are_built_and_one_becomes_the_main_line(scripted):
    commit(".")
    with ExitStack() as stack:
        web, browser = stack.enter_context(served()), stack.enter_context(chromium())
        page = stack.enter_context(page_of(browser, web, reduced_motion="reduce"))
        story = Story(page, scripted)
        story.start_and_answer()
        story.end_the_server(web)
        story.open_the_new_address_in_another_tab(stack.enter_context(served("--port", web.port)))
        story.pause()
        story.resume()
        story.jump_back_and_save(first := branch())
        story.build_a_second_version(first)
        story.compare_the_reports(second := branch())
        story.promote_through_a_conflict(second)
        story.remove(first, second)
