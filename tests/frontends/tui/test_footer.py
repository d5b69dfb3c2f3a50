import pytest

from dexter.frontends.tui.choices import Choice, ChoiceList, ranked
from dexter.frontends.tui.footer import footer_rows
from dexter.system.git import current_branch
from dexter.system.units import duration, short_count
from dexter.testing import Call, Reply
from tests.support.repos import commit, git


@pytest.fixture
def repository(project):
    commit(project)
    return project


def test_the_footer_follows_the_work(tui, server, repository):
    switch = Call("bash", {"command": "git switch -qc fix/it"})
    server.script(
        Reply(calls=[switch], input_tokens=10_000, output_tokens=0),
        Reply("Over.", input_tokens=90_000, cached_tokens=75_000, output_tokens=1000),
    )
    pane = tui("--max-cost", "2.5", columns=120)
    pane.wait_for("project (main) · scripted/model · context 0% of 128k · $0.0000 of $2.50\n")
    pane.send("go")
    pane.wait_for("(fix/it) · scripted/model · context 71% of 128k · cache 75% · $0.1125 of $2.50")


def test_an_unknown_price_is_not_shown_as_zero(tui, server, agent_dir):
    server.install(agent_dir)
    tui("--max-tokens", "50000", columns=120).wait_for("cost unknown · 0 of 50k tokens")


def test_the_branch_is_found_from_a_subfolder_a_worktree_and_a_detached_head(repository, tmp_path):
    git("worktree", "add", "-qb", "größe/2", tmp_path / "linked")
    (tmp_path / "linked" / "deep").mkdir()
    assert current_branch(tmp_path / "linked" / "deep") == "größe/2"
    assert current_branch(repository) == "main"
    git("switch", "-q", "--detach")
    assert current_branch(repository) == git("rev-parse", "HEAD")[:7]
    (tmp_path / "linked" / ".git").write_text("gitdir: /gone")
    assert current_branch(tmp_path / "linked") == ""


def test_a_narrow_footer_keeps_the_spend():
    parts = [
        (text, "") for text in ("~/project", "provider/model", "context 1%", "a", "b" * 9, "$1")
    ]
    rows = [row.text for row in footer_rows(parts, 16)]
    assert rows == ["provider/model", "context 1% · a", "bbbbbbbbb · $1"]


def test_amounts():
    counts = [short_count(n) for n in (999, 1000, 1250, 9999, 128_000, 999_600, 1_048_576)]
    assert counts == ["999", "1k", "1.2k", "10k", "128k", "1M", "1M"]
    assert [duration(n) for n in (59.9, 61, 3660)] == ["59s", "1m 01s", "1h 01m"]


def test_choices_are_ranked_and_scroll_with_the_selection():
    labels = ["m-o-d-e", "remodel", "other", "a/model", "b/mode"]
    choices = [Choice(label, label) for label in labels] + [Choice("x", "x", "a mode")]
    best = [choice.value for choice in ranked(choices, "MODE")]
    assert best == ["b/mode", "a/model", "remodel", "x", "m-o-d-e"]
    shown = ChoiceList(choices[:5])
    shown.actions["tui.select.up"]()
    assert [row.text for row in shown.rows(20, 3)] == ["  a/model", "› b/mode", "  5 of 5"]
