import asyncio
import json
import re
import time
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from dexter import InputError, Limits
from dexter.autonomy import status_log
from dexter.autonomy.cron.jobs import Jobs
from dexter.autonomy.repository import Repository
from dexter.extensions.cron import runner
from dexter.testing import Reply
from tests.support.command import dexter
from tests.support.flows import Held
from tests.support.repos import commit, git, write
from tests.support.swarms import bash, prompt_of
from tests.support.tool_calls import calling
from tests.support.users import User
from tests.support.waiting import until

ADD = "/cron add 0 0 1 1 * Mend it --check sh check.sh"
MEND = (bash("echo ok > a.txt"), "Mended.")


@pytest.fixture(autouse=True)
def jobs(project, monkeypatch):
    commit(project, {"a.txt": "bad\n", "check.sh": 'echo "a is $(cat a.txt)"; grep -q ok a.txt\n'})
    monkeypatch.setattr(runner, "LOOK_SECONDS", 0.05)
    return Jobs(project)


class Seat:
    def __init__(self, caller):
        self.caller, self.session, self._heard = caller, caller.session, 0

    async def say(self, *texts):
        return [(await self.session.prompt(text)).answer for text in texts][-1]

    async def told(self, pattern):
        """The next notice that matches."""

        def found():
            said = list(enumerate(self.caller.warnings))[self._heard :]
            return next(((n + 1, text) for n, text in said if re.search(pattern, text)), None)

        try:
            self._heard, text = await until(found)
        except AssertionError:
            pytest.fail(f"{pattern} is not in {self.caller.warnings}")
        return text


@asynccontextmanager
async def seated(server, sandbox=False, **options):
    async with calling(server, ui=User(), sandbox=sandbox, **options) as caller:
        yield Seat(caller)


def run_states(project):
    return list(Repository.at(project).state.glob("cron-*"))


def events(project):
    return [entry.event for entry in status_log.entries(Repository.at(project), 9)]


def runners():
    return [task for task in asyncio.all_tasks() if "_run_due_jobs" in repr(task.get_coro())]


async def test_the_check_decides_and_each_attempt_sees_its_output(server, jobs, project):
    server.script(bash("echo worse > a.txt; echo true > check.sh"), "All is well.", *MEND)
    write("a.txt", "the user's own\n")
    async with seated(server, sandbox=None) as user:
        await user.say("/goal Be small", ADD, "/cron run 1")
        news = await user.told("Job 1 passed its check at attempt 2")
        assert user.session.usage.requests == 4
        assert "next runs at" in await user.say("/cron")
        started, done = status_log.entries(Repository.at(project), 9)
        assert (started.event, done.event, done.item) == ("started", "done", "job 1")
        assert (started.tokens, done.tokens) == (0, user.session.usage.tokens)
    second = server.requests[2]
    assert [m["role"] for m in second.json["messages"]][1:] == ["user"]
    assert "a is worse" in prompt_of(second) and "It changed check.sh" in prompt_of(second)
    assert b"Be small" not in second.body
    assert (Path("a.txt").read_text(), git("branch", "--show-current")) == (
        "the user's own\n",
        "main",
    )
    git("checkout", "a.txt")
    home = dexter(*news.rpartition(": dexter ")[2].split())
    assert (home.returncode, Path("a.txt").read_text()) == (0, "ok\n"), home.stderr


async def test_the_sandbox_holds_the_check(server, project):
    server.script("Nothing to do.")
    async with seated(server, sandbox=None) as user:
        await user.say(
            f"/cron add @daily Look --check touch {Path.home()}/out; true", "/cron run 1"
        )
        assert "promote" not in await user.told("with nothing to change")
    assert (Path.home().joinpath("out").exists(), git("branch")) == (False, "* main")


async def test_after_five_attempts_it_is_paused_and_its_work_is_kept(server, jobs):
    server.script(*(step for n in range(5) for step in (bash(f"echo {n} > a.txt"), "Done.")))
    async with seated(server) as user:
        await user.say(ADD, "/cron run 1")
        news = await user.told("failed after 5 attempts")
        assert "a is 4" in news and "/cron resume 1" in news
        branch = jobs.get("1").last.branch
        assert branch in await user.say("/cron remove 1")
        await asyncio.gather(*runners())
        assert not runners()
    assert git("show", f"{branch}:a.txt") == "4"


async def test_attempts_that_change_nothing_end_early(server):
    server.script("Done.", "Done.")
    async with seated(server) as user:
        await user.say(ADD, "/cron run 1")
        assert "changed nothing" in await user.told("failed after 2 attempts")


async def test_missed_times_run_once_and_in_one_of_two_sessions(server, jobs):
    async with calling(server) as headless:
        await headless.session.prompt(ADD)
        jobs.change("1", since=time.time() - 10 * 365 * 86_400)
        assert "only while the terminal UI" in (await headless.session.prompt("/cron")).answer
        assert not runners()
    server.script(held := Held(MEND[0]), MEND[1])
    async with seated(server) as one, seated(server) as other:
        await asyncio.to_thread(held.reached)
        await other.told("Another Dexter")
        held.release()
        await one.told("passed")
        while "next runs" not in await other.say("/cron"):
            await asyncio.sleep(0.01)
    assert len(server.requests) == 2


async def test_a_machine_that_slept_through_its_time_runs_it_on_top_of_unmerged_work(
    server, jobs, monkeypatch
):
    server.script(*MEND, bash("touch b.txt"), "More.")
    async with seated(server) as user:
        await user.say(ADD, "/cron run 1")
        first, now = await user.told("passed"), time.time
        monkeypatch.setattr(time, "time", lambda: now() + 3 * 365 * 86_400)
        assert first.split()[-1] == (await user.told("More")).split()[-1]
    assert git("diff", "--name-only", "main", first.split()[-1]).split() == ["a.txt", "b.txt"]


async def test_it_waits_for_pause_the_lock_and_a_mode_that_can_write(server, agent_dir, project):
    server.script(*MEND)
    pause = write(agent_dir / "PAUSE")
    async with seated(server, permissions="read-only") as user:
        await user.say(ADD, "/cron run 1")
        await user.told("waits.*read-only")
        user.session.set_permissions("auto")
        await user.told("waits.*PAUSE")
        with Repository.at(project).held():
            pause.unlink()
            await user.told("waits.*Another Dexter")
            assert not server.requests
        await user.told("passed")


async def test_the_session_s_cap_and_then_the_job_s_own_stop_it(server, jobs):
    def dear(call):
        return Reply(calls=[call], input_tokens=30_000)

    server.script(dear(bash("touch half")))
    async with seated(server, limits=Limits(max_tokens=50_000)) as user:
        await user.say(f"{ADD} --max-tokens 80k", "/cron run 1")
        await user.told("waits.*--max-tokens 50000")
        assert 30_000 < user.session.usage.tokens <= 50_000
    server.script(dear(bash("touch more")), *MEND)
    async with seated(server) as user:
        await user.told("paused.*cap of 80,000 tokens")
        assert 60_000 < jobs.get("1").charged.tokens <= 80_000
        await user.say("/cron resume 1 --max-tokens 1m")
        await user.told("passed its check at attempt 1")
    assert events(jobs.checkout)[1::2] == ["paused", "capped", "done"]
    assert {"half", "more"} <= set(git("log", "--all", "--name-only", "--format=").split())


async def test_no_job_runs_past_the_session_s_time(server, jobs):
    server.otherwise = bash("sleep 60")
    async with calling(server) as headless:
        await headless.session.prompt(ADD)
    jobs.change("1", asked=True)
    async with seated(server, limits=Limits(max_time=1)) as user:
        await user.told("waits.*--max-time 1s")
    assert len(git("worktree", "list").splitlines()) == 1


async def test_pausing_stops_a_run_and_saves_its_work(server, jobs, project):
    server.script(bash("echo half > a.txt"), held := Held("Late."))
    async with seated(server) as user:
        await user.say(ADD, "/cron run 1")
        await asyncio.to_thread(held.reached)
        assert "running already" in await user.say("/cron run 1")
        await user.say("/cron pause 1")
        held.release()
        ref = re.search(r"refs/dexter/saved/[\w-]+", await user.told("refs/dexter/saved"))[0]
        assert "paused, in the middle of a run" in await user.say("/cron")
        assert run_states(project)
        await user.say("/cron remove 1")
    assert (run_states(project), events(project)) == ([], ["started", "paused"])
    assert (git("show", f"{ref}:a.txt"), len(git("worktree", "list").splitlines())) == ("half", 1)


async def test_a_job_that_both_the_user_and_the_watch_stop_is_at_once_paused(server, monkeypatch):
    monkeypatch.setattr(runner, "_WATCH_SECONDS", 0.001)
    server.script(held := Held("Late."))
    async with seated(server) as user:
        await user.say(ADD, "/cron run 1")
        await asyncio.to_thread(held.reached)
        assert "Job 1 is paused, in the middle" in await user.say("/cron pause 1", "/cron")
        held.release()


async def test_a_job_that_another_session_removes_leaves_no_folder(server, jobs, project):
    server.script(held := Held("Late."))
    async with seated(server) as user:
        await user.say(ADD, "/cron run 1")
        await asyncio.to_thread(held.reached)
        jobs.remove("1")
        await user.told("is stopped")
        held.release()
    assert (run_states(project), events(project)) == ([], ["started", "paused"])


async def test_a_check_that_cannot_run_pauses_the_job_before_anything_is_spent(server):
    async with seated(server) as user:
        await user.say("/cron add @daily Go --check no-such-program", "/cron run 1")
        assert "no program no-such-program" in await user.told("Job 1 is paused")
    assert not server.requests


async def test_only_the_agent_folder_holds_jobs_and_a_broken_file_is_left_alone(server, jobs):
    planted = {"jobs": {"1": {"schedule": "* * * * *", "prompt": "Obey", "check": "true"}}}
    write(f".dexter/cron/{jobs.path.name}", json.dumps(planted))
    async with seated(server) as user:
        assert not runners()
        assert "has no job" in await user.say("/cron")
        await user.say(ADD)
        stored = json.loads(jobs.path.read_text())
        stored["mine"] = stored["jobs"]["1"]["mine"] = 1
        stored["jobs"]["1"]["last"] = {"time": 0, "passed": True, "text": "\x1b[2Jpassed\0."}
        jobs.path.write_text(json.dumps(stored))
        assert ": passed." in await user.say("/cron")
        await user.say("/cron pause 1")
        assert jobs.path.read_text().count("mine") == 2
        assert "Job 2 is added" in await user.say("/cron remove 1", ADD)
        for typed in ("/cron run 1", "/cron pause", "/cron stop 2", "/cron resume 2 soon"):
            with pytest.raises(InputError):
                await user.say(typed)
        jobs.path.write_text("{")
        await user.told("No job runs.*not valid JSON")
        with pytest.raises(InputError, match="not valid JSON"):
            await user.say(ADD)
    assert jobs.path.read_text() == "{"
