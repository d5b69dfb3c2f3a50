from pathlib import Path

import pytest

from dexter import InputError
from dexter.testing import Call
from tests.support.command import dexter
from tests.support.requests import system_prompt, tool_names, tool_results, user_texts
from tests.support.tool_calls import calling
from tests.support.users import User

TOUCH = Call("bash", {"command": "touch made"})


async def test_h8_nothing_changes_until_the_plan_is_accepted(server):
    def accept():
        assert not Path("made").exists()
        return "Carry"

    server.script(TOUCH, Call("bash", {"command": "ls"}), "1. Make it.", TOUCH, "Made.")
    async with calling(server, ui=User(accept), permissions="unrestricted") as model:
        result = await model.session.prompt("/plan Make a file.")
    first, last = server.requests[0], server.requests[-1]
    assert ["only reading" in text for text in tool_results(last)] == [True, False, False]
    assert (result.answer, Path("made").exists()) == ("Made.", True)
    assert "Plan mode is on" in user_texts(first)[-1]
    assert "Plan mode is over" in user_texts(last)[-1]
    assert (system_prompt(first), tool_names(first)) == (system_prompt(last), tool_names(last))


async def test_the_user_can_refine_the_plan_and_then_edit_it(server):
    server.script("First plan.", TOUCH, "Second plan.", TOUCH, "Made.")
    async with calling(server, ui=(user := User(None, "Edit"))) as model:
        await model.session.prompt("/plan Make a file.")
        await model.session.prompt("Shorter.")
        assert (user.draft, Path("made").exists()) == ("/proceed Second plan.", False)
        await model.session.prompt("/proceed My plan.")
    assert "edited it:\n\nMy plan." in "".join(user_texts(server.requests[-1]))
    assert Path("made").exists()


async def test_alone_it_switches_on_and_off_and_the_model_is_told_once(server):
    server.script(TOUCH, "Made.", "Fine.")
    async with calling(server) as model:
        assert "is on" in (await model.session.prompt("/plan")).answer
        assert "is off" in (await model.session.prompt("/plan")).answer
        await model.session.prompt("Make it.")
        await model.session.prompt("Thanks.")
        with pytest.raises(InputError, match="no plan"):
            await model.session.prompt("/proceed")
    assert "".join(user_texts(server.requests[-1])).count("Plan mode is over") == 1
    assert Path("made").exists()


def test_a_resumed_session_is_still_planning(server):
    server.script("The plan.", TOUCH, "The same plan.", TOUCH, "Made.")
    done = dexter("-p", "/plan Make a file.")
    assert (done.stdout, "/proceed" in done.stderr) == ("The plan.\n", True)
    dexter("-c", "-p", "Just do it.")
    assert not Path("made").exists()
    assert dexter("-c", "-p", "/proceed").stdout == "Made.\n"
    assert Path("made").exists()
