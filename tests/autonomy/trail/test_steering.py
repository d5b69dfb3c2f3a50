"""Real loops, seen and steered from another process."""

import asyncio
import subprocess
from pathlib import Path

import pytest

import dexter
from dexter.autonomy.trail import reading, starting, steering, words
from dexter.autonomy.trail.entries import Answered, CheckStarted, Told
from dexter.doctor import leftovers
from dexter.swarm.fanout.onlooker import Onlooker
from dexter.system.errors import InputError
from dexter.testing import Call
from tests.support import fanouts
from tests.support.builds import Builder, goal, put, submit
from tests.support.command import start
from tests.support.repos import commit, git
from tests.support.roadmaps import FLAGS, Worker, item, plan
from tests.support.swarms import HANG, bash, by_prompt, prompt_of
from tests.support.trails import ended, entries_of, question, started
from tests.support.vortices import scored
from tests.support.waiting import until, wait_until

KEY = "sk-typed-0123456789abcdef"


def curious(ask):
    asked = [{"question": f"Which {what}?", "assumption": "Any."} for what in ("colour", "size")]
    return [*(put(path, "Notes\n") for path in ask.owes), submit(questions=asked)]


async def test_a_detached_build_waits_for_answers_and_pauses_at_once_there(server, agent_dir):
    goal()
    server.otherwise = Builder(clarify=curious)
    flags = ["--no-sandbox", "--check", "true", "--model", "scripted/model"]
    id = started("build", "--new", "--api-key", KEY, *flags)
    first = question(id)
    assert (first.kind, first.text, first.default) == ("clarification", "Which colour?", "Any.")
    trail, [listed] = reading.summary(id), [each async for each in leftovers.processes(None)]
    assert f"build runs in {Path.cwd()}" in str(listed) and f"kill {trail.opened.pid}" in str(
        listed
    )
    assert (trail.placed.branch, trail.placed.caps.max_cost) == (f"dex/{trail.run}", 20)

    steering.answer(id, first.question, f"Blue\x1b[2J,\nsays {KEY}")
    with pytest.raises(InputError, match=r"already|no longer"):
        steering.answer(id, first.question, "Red")
    question(id, after=first)
    steering.pause(id)
    trail = ended(id)
    assert (trail.closed.code, trail.closed.report["status"]) == (3, "paused")
    blue, withdrawn = (each.answer for each in entries_of(id, Answered))
    assert blue.startswith("Blue, says ") and withdrawn is None
    assert words.to_resume(trail) == ["build", *flags] and reading.of_run(trail.run) == [trail]
    assert not [*agent_dir.rglob("PAUSE"), *agent_dir.glob("services/*")]
    assert not [path for path in agent_dir.glob("trails/*/*") if KEY in path.read_text()]

    id = started("build", "--step", *flags)
    rest = question(id)
    assert rest.text == "Which size?"
    steering.answer(id, rest.question, "Large")
    assert ended(id).closed.code == 3 and server.otherwise.steps() == ["clarify"]
    *_, colour, size = git("show", "HEAD:specs/clarifications.md").splitlines()
    assert colour.startswith("- Which colour? The user says: Blue")
    assert size == "- Which size? The user says: Large" and not git("status", "--porcelain")


def test_approvals_wait_and_each_record_has_its_own_agent_and_checks(server, agent_dir):
    plan(item("alpha"), item("beta"), item("gamma"))
    work = "echo ok > alpha.txt # \x1b[8m\u202e"
    helper = by_prompt(Help=[bash("touch forbidden")])
    worker = Worker(
        alpha=[[bash(work)]],
        beta=[[Call("subagent", {"task": "Help"}), bash("echo ok > beta.txt")]],
    )
    server.otherwise = lambda r: (helper if prompt_of(r).startswith("Help") else worker)(r)
    id = started("keepalive", *FLAGS, "--parallel", "2", "--permissions", "ask")

    def asked_about(text):
        return wait_until(lambda: [q for q in reading.summary(id).questions if text in q.text])[0]

    own, delegated = asked_about("alpha.txt"), asked_about("touch forbidden")
    assert own.text.startswith("Allow bash?") and "alpha.txt # \\x1b[8m\\u202e" in own.text
    wait_until(lambda: len(reading.now(reading.summary(id)).agents) == 2)
    with pytest.raises(InputError, match="one of: No; Yes"):
        steering.answer(id, own.question, "yes please")
    steering.answer(id, delegated.question, "No")
    last = asked_about("beta.txt")
    steering.answer(id, last.question, "Yes")
    steering.answer(id, own.question, "Yes")
    asked_about("gamma.txt")
    wait_until(lambda: reading.summary(id).records == 2)
    steering.pause(id)
    trail = ended(id)
    assert trail.closed.code == 3 and git("ls-files").split() == [
        "ROADMAP.md",
        "alpha.txt",
        "beta.txt",
    ]
    for name, requests in (("alpha", 2), ("beta", 5)):
        made = reading.making_of(trail.run, git("log", "--format=%H", "--", f"{name}.txt"))
        [agent] = made.agents
        assert agent.started.item.startswith(name) and made.usage.requests == requests
        assert f"Item: {name}" in Path(agent.started.transcript).read_text()
        assert {check.started.command for check in made.checks} == {f"grep -qx ok {name}.txt"}
        assert (made.checks[0].ended.code, made.checks[-1].ended.code) == (2, 0)
        assert made.checks[-1].started.item == agent.started.item
        meant = [check.started.should_fail_for for check in made.checks]
        assert meant[:2] == [agent.started.item] * 2 and set(meant[2:]) == {None}


def test_a_run_in_a_terminal_is_paused_after_its_record_and_a_check_shows_as_it_goes(
    server, tmp_path
):
    plan(item("alpha"), item("beta"))
    server.otherwise = Worker()
    wait = f"until test -f {tmp_path}/go; do sleep .05; done"
    check = f"test ! -f alpha.txt || {{ echo so far; {wait}; }}"
    with start("keepalive", *FLAGS, "--check", check) as process:
        try:
            [trail] = wait_until(reading.summaries)
            wait_until(lambda: [c.output for c in reading.now(trail).checks] == ["so far\n"])
            steering.pause(trail.id)
            assert steering.asked_to(trail) == "pause"
        finally:
            (tmp_path / "go").touch()
        said = process.communicate()[1].decode()
    trail = reading.summary(trail.id)
    assert process.returncode == trail.closed.code == 3 and trail.records == 1
    assert trail.closed.report["items"][0]["status"] == "done"
    told = [line.text for line in entries_of(trail.id, Told)]
    assert said.splitlines() == [*told, f"dexter: {trail.closed.error}"]


def test_a_promotion_that_is_stopped_moves_nothing_and_offers_no_resume():
    main = commit(".")
    git("switch", "-qc", "selected-1")
    commit(".", {"new.txt": "new"})
    id = started("timeline", "promote", "--no-sandbox", "--check", "sleep 600")
    wait_until(lambda: entries_of(id, CheckStarted))
    steering.stop(id)
    assert ended(id).closed.error == "It was stopped." and git("rev-parse", "main") == main


def test_a_terminal_keeps_its_question_and_can_be_stopped_from_elsewhere(server):
    goal()
    server.otherwise = Builder(clarify=curious)
    with start("build", "--no-sandbox", "--check", "true", stdin=subprocess.PIPE) as process:
        [trail] = wait_until(reading.summaries)
        with pytest.raises(InputError, match="answer it there"):
            steering.answer(trail.id, question(trail.id).question, "Blue")
        steering.stop(trail.id)
        assert process.wait() == 130
    assert reading.summary(trail.id).closed.report["status"] == "paused"
    assert git("status", "--porcelain") == ""


async def test_stopping_a_sessions_vortex_leaves_the_session_at_work(server):
    scored()
    session = by_prompt(Go=[Call("vortex", {"eval": "sh eval.sh", "target": 9})])
    server.otherwise = lambda r: HANG if prompt_of(r).startswith("Iteration") else session(r)
    running = asyncio.create_task(dexter.run(dexter.Task("Go", sandbox=False)))
    await until(lambda: len(server.requests) == 2)
    [trail] = reading.summaries()
    assert trail.opened.hosted and {"--eval=sh eval.sh", "--no-sandbox"} < {*trail.opened.words}
    steering.stop(trail.id)
    result = await running
    assert result.status == "done" and '"status":"paused"' in result.answer
    assert not reading.summary(trail.id).running
    assert [agent.ended.status for agent in reading.work(trail.id).agents] == ["aborted"]


def test_a_bad_flag_shows_in_the_trail_and_a_promotion_is_never_attended(agent_dir):
    trail = ended(started("timeline", "promote", "--bogus"))
    assert trail.closed.code == 2 and "--bogus" in trail.closed.error
    assert not trail.opened.attended and not [*agent_dir.glob("services/*")]


@pytest.mark.parametrize("given", [[], ["-p", "hi"], ["timeline", "remove"], ["build", "a\0"]])
def test_only_a_loop_can_be_started(given):
    with pytest.raises(InputError):
        starting.start(given, Path.cwd())
    assert reading.summaries() == []


def test_a_fanout_names_the_transcript_of_a_task_that_still_runs(server, agent_dir):
    server.otherwise = lambda request: HANG
    Path("tasks.json").write_text(fanouts.listed("Wait"))
    with start("fanout", "tasks.json") as process:
        try:
            seen = Onlooker(wait_until(lambda: [*agent_dir.glob("fanout/*.jsonl")])[0])
            transcript = wait_until(lambda: seen.catch_up() or seen.transcripts.get(1))
            assert seen.running and not seen.results
            wait_until(lambda: transcript.exists() and "Wait" in transcript.read_text())
        finally:
            process.terminate()
