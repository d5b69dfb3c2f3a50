"""What happens to every call, whatever the tool. Tools of extensions always run on this machine."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from msgspec import Struct

from dexter import Tool, ToolError, ToolOutput, hooks
from dexter.agent.truncation import MAX_BATCH_BYTES, MAX_RESULT_BYTES, NOTE_BYTES
from dexter.testing import Call
from tests.support.requests import tool_names, tool_results
from tests.support.tool_calls import calling as calling_here
from tests.support.waiting import until

ANY = {"type": "object"}


def doing(action, name="mine", parameters=ANY, **fields):
    async def run(arguments, context):
        return action(arguments)

    return Tool(name, "A tool of the test.", parameters, run, **fields)


async def test_a_tool_is_called_by_name_though_unlisted(server, model, project, calling):
    (project / "a").touch()
    async with calling(server, model=model) as tools:
        assert await tools.ok("ls") == "a"
    assert "ls" not in tool_names(server.requests[-1])


async def test_a_disabled_tool_cannot_be_reached(server, project, calling):
    async with calling(server, exclude_tools=["bash"]) as tools:
        touch = {"command": "touch a"}
        assert "There is no tool 'bash'. Tools: read" in await tools.error("bash", **touch)
        assert "no tool 'bash'" in await tools.error("use_tool", name="bash", arguments=touch)
    assert not (project / "a").exists()


async def test_reads_run_together_others_alone_and_results_keep_their_order(server):
    log, both = [], asyncio.Barrier(2)

    async def look(arguments, context):
        log.append("look")
        await both.wait()
        if arguments["n"] % 2:  # the first of a pair ends last
            await until(lambda: log[-1] == "seen")
        log.append("seen")
        return str(arguments["n"])

    async def change(arguments, context):
        log.append("change")
        await asyncio.sleep(0)
        log.append("changed")
        return str(arguments["n"])

    extra = Tool("look", "Look.", ANY, look, read_only=True), Tool("change", "Do.", ANY, change)
    names = ["look", "look", "change", "change", "look", "look"]
    async with calling_here(server, *extra) as tools:
        await tools.batch(*(Call(name, {"n": n}) for n, name in enumerate(names, 1)))
    pair = ["look", "look", "seen", "seen"]
    assert log == [*pair, *["change", "changed"] * 2, *pair]
    assert tool_results(server.requests[-1]) == list("123456")


async def test_no_more_than_16_calls_run_at_once(server):
    active, counts = set(), []

    async def look(arguments, context):
        active.add(context.call_id)
        await asyncio.sleep(0)
        counts.append(len(active))
        active.remove(context.call_id)
        return "Seen."

    async with calling_here(server, Tool("look", "Look.", ANY, look, read_only=True)) as tools:
        await tools.batch(*(Call("look", {"at": n}) for n in range(40)))
    assert (len(counts), max(counts)) == (40, 16)


@pytest.mark.parametrize("text", ["é" * 100_000, "x\n" * 3000], ids=["bytes", "lines"])
async def test_any_tools_output_is_capped_and_kept_in_a_file(server, text):
    whole = f"start\n{text}\nend"
    async with calling_here(server, doing(lambda _: whole)) as tools:
        shown = await tools.ok("mine")
    assert shown.startswith("start\n") and shown.endswith("\nend") and "\ufffd" not in shown
    assert len(shown.encode()) <= MAX_RESULT_BYTES + NOTE_BYTES and shown.count("\n") <= 2001
    assert Path(re.search(r"is in (\S+)", shown)[1]).read_text() == whole


@pytest.mark.parametrize(("window", "calls"), [(32_000, 1), (32_000, 8), (2_000_000, 20)])
async def test_the_results_of_a_reply_share_a_part_of_the_window(server, agent_dir, window, calls):
    server.install(agent_dir, contextWindow=window)
    async with calling_here(server, doing(lambda _: "word " * 20_000)) as tools:
        outcomes = await tools.batch(*(Call("mine", "{" + " " * n + "}") for n in range(calls)))
    budget = min(window, MAX_BATCH_BYTES)
    assert budget <= sum(len(outcome.text) for outcome in outcomes) <= budget + calls * NOTE_BYTES


@pytest.mark.parametrize(
    ("fault", "text"),
    [
        (ToolError("Do that."), "Do that."),
        (KeyError("k"), "mine failed: KeyError"),
        (SystemExit(1), "mine failed: SystemExit"),
        (asyncio.CancelledError(), "mine failed: CancelledError"),
        (TimeoutError(), "TimeoutError"),
        (None, "must return a str or a ToolOutput"),
        (ToolOutput("x", images=(b"bytes",)), "images must be"),
    ],
)
async def test_a_failing_tool_gives_an_error_and_the_run_goes_on(server, fault, text):
    def fail(_):
        if isinstance(fault, BaseException):
            raise fault
        return fault

    async with calling_here(server, doing(fail)) as tools:
        assert text in await tools.error("mine")


async def test_arguments_are_coerced_only_when_nothing_is_lost(tools, project):
    (project / "5").write_text("a\nb\n")
    assert await tools.ok("read", path="5", offset="2", limit=1.0) == "b\n"
    assert await tools.ok("grep", pattern="B", ignoreCase="true", glob=None) == "5:2:b"
    for wrong in ({"path": "5", "offset": 1.5}, {"path": {"a": 1}}, {}):
        error = await tools.error("read", **wrong)
        assert json.loads(error.partition("Schema: ")[2])["required"] == ["path"]


async def test_an_unknown_argument_is_not_dropped_in_silence(tools):
    text = await tools.ok("bash", command="true", cwd="src")
    assert text == "[exit code 0]\n(bash ignored unknown arguments: cwd.)"


class Circle(Struct, tag=True):
    radius: int


class Group(Struct, tag=True):
    members: "list[Circle | Group]"
    pair: tuple[Circle, int] | None = None


async def test_a_schema_made_from_structs_refers_to_nothing_outside_itself(server):
    async with calling_here(server, doing(repr, parameters=Group, listed=True)) as tools:
        given = {"type": "Group", "members": [{"type": "Circle", "radius": 1}]}
        assert await tools.ok("mine", **given) == repr(Group([Circle(1)]))
    assert b"radius" in server.requests[0].body and b"$defs" not in server.requests[0].body


async def test_hooks_see_a_call_made_through_use_tool(server, project, calling):
    def setup(api):
        api.on(hooks.ToolCall, lambda c: c.replace(blocked="no") if c.name == "bash" else None)

    async with calling(server, extensions=[setup]) as tools:
        error = await tools.error("use_tool", name="bash", arguments={"command": "touch a"})
    assert error == "The call was blocked: no" and not (project / "a").exists()
