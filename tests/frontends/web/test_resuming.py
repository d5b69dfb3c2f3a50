"""A resume from the page works under the cap that the page shows, and on no other run."""

from pathlib import Path

import pytest

from dexter.autonomy.run_state import RunState
from dexter.autonomy.trail import reading
from dexter.autonomy.trail.activity import place
from dexter.autonomy.trail.folder import Part
from dexter.autonomy.trail.lifetime import trailing
from dexter.frontends.web.api import building, steering
from dexter.frontends.web.routing import Named, Nothing, Where
from dexter.frontends.web.runs.finding import one_run
from dexter.frontends.web.runs.spending import spent
from dexter.system import services
from tests.support import builds, vortices
from tests.support.repos import commit, git, write
from tests.support.waiting import until


@pytest.fixture
def where(project):
    yield Where(project, "here")
    for name in services.names():
        services.stop(name)


async def resumed(where, *arguments):
    started = await steering.resume(where, steering.Resume(*arguments))
    return await until(lambda: (trail := reading.summary(started["trail"])).closed and trail)


async def test_an_older_versions_command_sets_no_cap_back(where, server):
    server.otherwise = builds.Builder()
    commit(".", {"GOAL.md": "Go\n"})
    high = ("--max-time=9h", "--max-turns", 90, "--max-cycles=9", "--max-item-cost=9")
    first = builds.build("--no-sandbox", "--step", *high).report
    git("switch", "-qc", "selected-1")
    builds.build("--no-sandbox", "--step", "--max-time=1h", "--max-turns=10", "--max-cycles=1")
    write("mine.txt")
    assert builds.build("--no-sandbox", "--max-cost=1").returncode == 2
    shown = await one_run(where.here, first["run"])
    git("clean", "-fq")
    git("switch", "-q", "--detach")
    commit(".", {"loose.txt": "On no branch"})

    trail = await resumed(where, shown.id, shown.branch)
    caps, policy = trail.placed.caps, RunState(where.repository, shown.run).facts.policy
    assert (caps.max_cost, caps.max_time, caps.max_turns) == (shown.max_cost, 3600, 10)
    assert policy == {"maxCycles": 1}
    assert "were on no branch are now on" in str(reading.entries(trail.id).entries)
    assert (await building.plan(where, Nothing()))["earlier"].flags == []

    before, ledger = spent(trail.placed.ledger), Path(trail.placed.ledger)
    ledger.write_text(ledger.read_text().partition("\n")[0] + "\n")
    assert spent(str(ledger)).cost < before.cost


async def test_a_resume_begins_no_new_run_with_a_fresh_cap(where, server):
    server.otherwise = vortices.Improver(vortices.scoring(6))
    vortices.scored()
    flags = ("--eval-runs=2", "--iterations=1", "--target=9", "--max-cost=1")
    run = vortices.vortex(*vortices.EVAL, *flags).report["run"]
    tip, asked = commit(".", {"GOAL.md": "Another goal\n"}), len(server.requests)
    trail = await resumed(where, run, "main", {"iterations": 2})
    assert "begin another run" in (trail.closed.error or ""), trail.placed
    assert (git("rev-parse", "HEAD"), len(server.requests)) == (tip, asked)

    with trailing() as hosted:
        hosted.open("vortex", ["vortex"], where.here, hosted=True)
        place(where.repository, "main", run)
        await steering.stop(where, Named(run))
        assert hosted.has(Part.STOP)
    assert (await resumed(where, run, "main")).opened.words[0] == "vortex"
