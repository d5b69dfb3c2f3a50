"""A build that goes well."""

from pathlib import Path

from tests.support.builds import FLAGS, Builder, build, checkpoints, goal, undisturbed
from tests.support.command import dexter
from tests.support.repos import git


def test_an_empty_folder_becomes_proven_features_with_a_commit_for_each_stage(server):
    goal()
    server.otherwise = model = Builder("alpha", "beta", phases=2)
    done = dexter("build", *FLAGS)
    assert done.returncode == 0, done.stderr
    assert "2 of 2 proven" in done.stdout
    assert checkpoints() == undisturbed(2)
    assert "dex: plan completed [cycle:2] [feature:beta]" in git("log", "--format=%s").split("\n")
    assert git("status", "--porcelain") == git("for-each-ref", "refs/dexter") == ""
    assert Path("specs/002-beta/plan.md").exists()
    assert model.steps().count("implement") == 4


def test_a_finished_build_only_reports(server):
    goal()
    server.otherwise = Builder()
    first, asked = build(), len(server.requests)
    again = build()
    assert (again.returncode, again.report) == (0, first.report)
    assert len(server.requests) == asked
