import json

import pytest

from dexter import Tool
from dexter.testing import Call
from tests.support.requests import tool_names
from tests.support.tool_calls import calling

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def doubling(name, description):
    async def run(arguments, context):
        return str(2 * arguments["n"])

    return Tool(name, description, SCHEMA, run)


def specs(text):
    return [json.loads(line) for line in text.split("\n") if line.startswith("{")]


async def test_each_unlisted_tool_is_found_by_name_and_by_purpose(server):
    best = {name: name for name in ("grep", "find", "ls", "bash_output", "kill_shell")}
    best |= {"search text in files": "grep", "glob": "find", "list a directory": "ls"}
    best |= {"read a job's output": "bash_output", "stop a process": "kill_shell"}
    async with calling(server) as tools:
        outcomes = await tools.batch(*(Call("tool_search", {"query": query}) for query in best))
    assert [specs(outcome.text)[0]["name"] for outcome in outcomes] == list(best.values())


async def test_one_tool_among_hundreds_is_found_and_used_with_the_list_unchanged(server, model):
    many = [doubling(f"get_record_{n}", "Get a record from the tracker.") for n in range(300)]
    wanted = doubling("createInvoice", "Make a record of a sale.")
    async with calling(server, *many, wanted, model=model) as tools:
        found = specs(await tools.ok("tool_search", query="invoices record"))
        assert len(found) == 5
        assert (found[0]["name"], found[0]["parameters"]) == ("createInvoice", SCHEMA)
        assert await tools.ok("use_tool", name="createInvoice", arguments={"n": "21"}) == "42"
    listed = ["read", "write", "edit", "bash", "tool_search", "use_tool", "subagent"]
    assert all(tool_names(request) == listed for request in server.requests)


@pytest.mark.parametrize("query", ["", "zzz"])
async def test_a_miss_names_what_there_is(server, query):
    async with calling(server, exclude_tools=["ls"]) as tools:
        text = await tools.ok("tool_search", query=query)
    assert "not listed: grep, find, bash_output, kill_shell, skill, memory," in text


@pytest.mark.parametrize(
    "given", [{"arguments": {"n": 2}}, {"arguments": '{"n": 2}'}, {"n": 2}], ids=str
)
async def test_use_tool_takes_the_forms_that_models_send(server, given):
    async with calling(server, doubling("double", "Double.")) as tools:
        assert await tools.ok("use_tool", name="double", **given) == "4"


async def test_use_tool_passes_on_the_tools_failure_with_its_schema(server):
    async with calling(server, doubling("double", "Double.")) as tools:
        error = await tools.error("use_tool", name="double")
    assert json.loads(error.partition("Schema: ")[2]) == SCHEMA


async def test_use_tool_cannot_nest_without_end(server):
    call = {"name": "ls"}
    for _ in range(10):
        call = {"name": "use_tool", "arguments": call}
    async with calling(server) as tools:
        assert "more than 8 deep" in await tools.error("use_tool", **call)
