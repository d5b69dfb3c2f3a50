"""What a trail holds, in this process: damage, growth, waiting and the words that resume."""

import asyncio
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from dexter.autonomy.pause import Paused
from dexter.autonomy.time_limit import in_time
from dexter.autonomy.trail import activity, asking, lifetime, reading, steering, words
from dexter.autonomy.trail.entries import Told
from dexter.autonomy.trail.folder import Part, folder_of, new_id
from dexter.autonomy.trail.lifetime import trailing
from dexter.autonomy.trail.writing import Trail, opening
from dexter.guard.limits import Limits
from dexter.swarm.questions import Approver
from dexter.system.errors import InputError, LimitReached
from tests.support.tool_calls import calling


def leave(loop, *given, error=None):
    try:
        with trailing() as trail:
            trail.open(loop, [loop, *given], Path.cwd())
            if error:
                raise error
    except LimitReached:
        pass
    return trail.summary


def test_a_reader_goes_on_from_its_offset_past_torn_and_unknown_lines():
    with trailing() as trail:
        trail.open("build", ["build"], Path.cwd())
        folder = folder_of(id := trail.summary.id)
        with (folder / Part.ENTRIES).open("ab") as file:
            file.write(b'{"type":"later"}\n{"type":"to')
        first = reading.entries(id)
        trail.add(Told(text="lone \ud800"))
    told, closed = reading.entries(id, first.offset).entries
    assert (len(first.entries), told.text) == (1, "lone \ufffd")
    shutil.copytree(folder, folder_of(copy := new_id()))
    assert reading.summary(copy).id == copy
    for damage in (b"\0\0", b'{"placed": {"caps": {"max_cost": -1}}}'):
        (folder / Part.SUMMARY).write_bytes(damage)
        assert reading.summary(id).closed == closed
    with pytest.raises(InputError, match="not the id"):
        reading.entries("../auth.json")


def test_a_process_that_was_given_a_killed_loops_id_is_not_that_loop():
    with trailing() as trail:
        trail.begin(id := new_id(), replace(opening("build", [], Path.cwd(), 1), birth="earlier"))
        assert not reading.summary(id).running
        with pytest.raises(InputError, match="no longer running"):
            steering.stop(id)


async def test_a_trail_that_cannot_be_written_changes_nothing(agent_dir):
    with trailing() as trail:
        trail.open("build", ["build"], Path.cwd())
        shutil.rmtree(agent_dir / "trails")
        (agent_dir / "trails").touch()
        (check := activity.TrailedCheck("true", lambda: "output\n")).on_output()
        check.end(0)
        activity.recorded("0" * 40, "Subject")
    assert leave("vortex").closed.code == 0
    assert reading.summaries() == [] and not (agent_dir / "debug.log").exists()


def test_a_schedule_with_nothing_to_do_leaves_nothing_and_refusals_leave_one():
    leave("keepalive")
    assert reading.summaries() == []
    last = [leave("keepalive", error=Paused("Paused")) for _ in range(3)][-1]
    assert reading.summaries() == [last]


def test_the_oldest_trails_go_unless_they_still_run(monkeypatch):
    monkeypatch.setattr(lifetime, "MAX_TRAILS", 2)
    monkeypatch.setattr("dexter.autonomy.trail.folder.epoch_ms", iter(range(9)).__next__)
    with trailing() as running:
        running.open("vortex", ["vortex"], Path.cwd())
        later = [leave("build") for _ in range(4)]
        assert reading.summaries() == [running.summary, *later[2:]]


async def test_waiting_for_a_person_is_not_work_time_and_ends_by_itself(monkeypatch):
    monkeypatch.setattr(asking, "PATIENCE_SECONDS", 0.2)
    clock, heard = [0.0], []
    monkeypatch.setattr(asking, "time", SimpleNamespace(monotonic=lambda: clock[0]))

    def an_hour_passes():
        clock[0] += 3600

    with trailing() as trail, pytest.raises(Paused, match="--max-time"):
        trail.open("build", ["build"], Path.cwd())
        trail.summary = replace(trail.summary, opened=replace(trail.summary.opened, attended=True))
        async with in_time(SimpleNamespace(seconds_left=0.01, caps=Limits(max_time=1))):
            for _ in range(2):
                asked = asking.question("approval", "Allow?", ["No", "Yes"])
                heard.append(await asking.answer_to(asked, heard.append, an_hour_passes))
            an_hour_passes()
            await asyncio.Event().wait()
    assert "Nobody has answered" in heard[0] and heard[1:] == [None, None]


async def test_an_approval_that_nobody_answers_is_not_called_declined(server, settings):
    settings(permissions={"mode": "ask"})
    answers = [None, "No"]

    async def ask(title, options):
        return answers.pop(0)

    async with calling(server, ui=Approver(ask), save=False) as agent:
        assert "Not run: nobody answered" in await agent.error("bash", command="touch made")
        assert "Not run: the user declined" in await agent.error("bash", command="touch made")
    assert not Path("made").exists()


def test_the_words_that_resume_have_no_key_start_nothing_new_and_take_higher_caps():
    given = ["--api-key=k", "--max-cost=1", "--new", "--api-key", "k", "--step", "--", "--new"]
    trail = leave("build", *given)
    assert words.to_resume(trail, {"maxCost": 2.5, "maxTokens": 4e7}, retry=True) == [
        *("build", "--step", "--retry", "--max-cost", "2.5", "--max-tokens", "40000000"),
        *("--", "--new"),
    ]
    for caps in ({"check": 1}, {"maxCost": float("nan")}, {"maxCost": -1}):
        with pytest.raises(InputError):
            words.to_resume(trail, caps)


def test_a_loop_that_ends_after_it_was_read_is_not_taken_for_killed():
    child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    (trail := Trail()).begin(id := new_id(), opening("build", [], Path.cwd(), child.pid))
    seen = reading.summary(id)
    trail.close(0, None)
    child.communicate()
    assert seen.running and not seen.closed
    assert not reading.summary(id).running
