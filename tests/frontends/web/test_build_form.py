"""What the build form reads and writes, short of starting a process."""

import os
from pathlib import Path

import msgspec
import pytest

from dexter.autonomy.goal import MAX_BYTES
from dexter.autonomy.repository import Busy, Repository
from dexter.cli.build import build_parser
from dexter.frontends.web.api import building
from dexter.frontends.web.routing import Nothing, Where
from dexter.frontends.web.starting import goal_file, models
from dexter.frontends.web.starting.choices import Choices, chosen_in
from dexter.frontends.web.starting.demo import Demo
from dexter.system.errors import InputError, LimitReached
from tests.support.repos import commit, git, write

GOAL = Path("GOAL.md")


def test_a_goal_keeps_its_name_bom_and_line_endings_and_the_old_one_is_copied(project):
    (file := project / "goal.MD").write_bytes(old := b"\xef\xbb\xbfOne\r\nTwo")
    shown = goal_file.read(project)
    assert shown.text == "One\nTwo"
    assert goal_file.save(project, "One\nTwo\n", shown.seen) is None
    assert file.read_bytes() == old
    copy = goal_file.save(project, "One\nThree", shown.seen)
    assert (file.read_bytes(), copy.read_bytes()) == (b"\xef\xbb\xbfOne\r\nThree\r\n", old)
    assert os.listdir(project) == ["goal.MD"]


@pytest.mark.parametrize("before", [None, "Mine\n"], ids=["made", "changed"])
def test_a_goal_that_was_written_meanwhile_is_not_replaced(project, before):
    before and write(GOAL, before)
    seen = goal_file.read(project).seen
    write(GOAL, "From the editor\n")
    with pytest.raises(LimitReached, match="changed on disk"):
        goal_file.save(project, "From the page", seen)
    assert GOAL.read_text() == "From the editor\n"


@pytest.mark.parametrize(
    ("target", "shown"), [("docs/goal.md", "Linked\n"), ("../outside.md", ""), (".env", "")]
)
def test_a_link_is_never_written_through_and_shows_only_a_document_of_the_project(
    project, target, shown
):
    GOAL.symlink_to(write(target, "Linked\n"))
    found = goal_file.read(project)
    assert found.text == shown
    assert goal_file.save(project, shown, found.seen) is None
    with pytest.raises(InputError, match="is a link"):
        goal_file.save(project, "Other", found.seen)
    assert Path(target).read_text() == "Linked\n"


@pytest.mark.parametrize(
    "make",
    [os.mkfifo, os.mkdir, lambda path: path.write_text("Goal", "utf-16")],
    ids=["pipe", "folder", "utf-16"],
)
def test_what_cannot_be_read_as_a_goal_is_named_and_left_alone(project, make):
    make(GOAL)
    assert "GOAL.md is" in goal_file.read(project).locked
    with pytest.raises(InputError, match=r"GOAL\.md is"):
        goal_file.save(project, "Other", None)


@pytest.mark.parametrize("text", [" \n", "a\0b", "x" * MAX_BYTES], ids=["blank", "nul", "long"])
def test_an_unusable_goal_is_not_saved(project, text):
    with pytest.raises(InputError):
        goal_file.save(project, text, None)
    assert not GOAL.exists()


async def test_nothing_is_saved_in_a_busy_repository_or_on_another_branch(project):
    commit(".", {"GOAL.md": "Old\n"})
    where = Where(project, "here")
    plan = await building.plan(where, Nothing())
    wanted = building.Start(goal="New", seen=plan["goal"].seen, branch=plan["branch"])
    with Repository.at(project).held(), pytest.raises(Busy):
        await building.start(where, wanted)
    with pytest.raises(InputError, match="built already"):
        await building.start(Where(project, "here", Demo(Choices(), "GOAL.md")), wanted)
    git("switch", "-qc", "other")
    with pytest.raises(LimitReached, match="Another branch"):
        await building.start(where, wanted)
    assert git("status", "--porcelain") == ""


def test_each_field_reaches_the_command_as_a_value_and_comes_back():
    texts = {"check": "--no-sandbox", "setup": "a b", "model": "p/m", "permissions": "ask"}
    chosen = Choices(**texts, max_cost="5", max_tokens="2k", auto=True, worktree=True, step=True)
    args = vars(build_parser().parse_args(chosen.flags))
    wanted = texts | {"max_cost": 5, "max_tokens": 2000, "sandbox": None, "step": True}
    assert {name: args[name] for name in wanted} == wanted
    assert chosen_in(["build", *chosen.flags]) == (chosen, [])
    assert chosen_in(["build", "--provider", "p", "--protect", "x", "--model", "m"]) == (
        Choices(model="p/m"),
        ["--protect", "x"],
    )
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"check": "a\0"}, Choices)


async def test_the_models_are_those_with_a_key_and_say_which_cap_suits(project, server):
    offer = await models.offer(project)
    assert (offer.default, offer.priced["scripted/model"]) == ("scripted/model", True)
    assert all(name.startswith("scripted") for name in offer.priced)


async def test_a_model_without_a_price_is_capped_in_tokens(project, new_server, agent_dir):
    new_server().install(agent_dir)
    assert (await models.offer(project)).priced["scripted/model"] is False
