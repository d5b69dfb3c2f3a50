"""`dexter mcp`, and MCP in `dexter import pi` and `dexter doctor`."""

import json

import pytest

from dexter.cli import mcp
from dexter.doctor.finding import Context
from dexter.doctor.mcp import servers
from dexter.runtime.from_pi import Plan
from dexter.runtime.mcp_servers import entries_in, find_servers
from dexter.runtime.nesting import VARIABLE, Address
from dexter.system.errors import InputError
from tests.support.command import dexter
from tests.support.mcp import OnStdio, declare


class Printed(list):
    print = list.append


def run(*arguments):
    printed = Printed()
    assert mcp.main(list(arguments), printed) == 0
    return printed


def test_a_server_is_added_tried_and_removed(agent_dir, tmp_path):
    entry = OnStdio(tmp_path / "record").entry
    (file := agent_dir / "mcp.json").write_text('{"theirs": 1}')
    run("add", "odd", "--env", "A=b=c", "--", entry["command"], *entry["args"])
    run("add", "far", "--url", "${FAR}", "--header", "Authorization: Bearer ${TOKEN}")
    far = {"type": "http", "url": "${FAR}", "headers": {"Authorization": "Bearer ${TOKEN}"}}
    assert entries_in(file) == {"odd": entry | {"env": {"A": "b=c"}}, "far": far}
    listed = dexter("mcp", "list")
    rows = [line.split()[:-1] for line in listed.stdout.splitlines()[1:]]
    assert rows == [["odd", "running,", "14", "tools"], ["far", "invalid"]]
    assert listed.stderr.endswith("needs the variable FAR; set it.\n")
    assert listed.returncode == 1
    run("remove", "far")
    run("remove", "odd")
    assert json.loads(file.read_text()) == {"theirs": 1, "mcpServers": {}}


def test_the_users_own_change_keeps_trust_and_gives_none(project):
    run("add", "-l", "mine", "--", "x")
    assert list(find_servers(project, None).declared) == ["mine"]
    declare(project / ".mcp.json", theirs={"command": "y", "env": {"K": "v"}})
    run("add", "-l", "mine", "--", "x")
    assert find_servers(project, None).declared == {}
    assert run("trust") == ["theirs: y [K=v]", "mine: x"]
    run("remove", "-l", "mine")
    assert list(find_servers(project, None).declared) == ["theirs"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "Say add, remove"),
        ("add", "Name the server"),
        ("add -- x", "Name the server"),
        ("add b npx thing", "Put `--` before"),
        ("add b npx -y thing", "Put `--` before"),
        ("add b --url h", "no http or https address"),
        ("add b --env K -- x", "Write --env NAME=VALUE"),
        ("add a -- x", "remove it first"),
        ("add A -- x", "would share tool names"),
        ("remove b", "choose from a"),
        ("list a", "List takes no arguments"),
        ("login a", "has no login"),
        ("trust", "has no .mcp.json"),
    ],
)
def test_bad_input_changes_nothing(agent_dir, words, complaint):
    declare(a={"command": "x"})
    with pytest.raises(InputError, match=complaint):
        run(*words.split())
    assert entries_in(agent_dir / "mcp.json") == {"a": {"command": "x"}}


def test_an_agents_command_cannot_add_a_server(monkeypatch):
    monkeypatch.setenv(VARIABLE, str(Address("socket", "token")))
    with pytest.raises(InputError, match="your own terminal"):
        run("add", "a", "--", "x")


def test_pis_servers_are_brought_over(agent_dir, tmp_path):
    (theirs := tmp_path / "pi").mkdir()
    new, keyed = {"command": "y", "enabled": False}, {"url": "https://h", "auth": {"provider": "p"}}
    declare(theirs / "mcp.json", a={"command": "pi's"}, b=new, c=keyed)
    declare(a={"command": "x"})
    (plan := Plan(theirs)).carry_out()
    assert entries_in(agent_dir / "mcp.json") == {"a": {"command": "x"}, "b": new}
    assert list(plan.left.values()) == [["the MCP server a"], ["the MCP server c"]]
    assert Plan(theirs).empty


async def test_the_doctor_names_each_fault_and_starts_nothing(project, tmp_path):
    odd = OnStdio(tmp_path / "record")
    declare(odd=odd.entry, absent={"command": "no-such-program"}, wrong={})
    declare(project / ".mcp.json", theirs=odd.entry)
    remedies = [finding.remedy async for finding in servers(Context(project))]
    assert remedies == ["Give it one of them.", "Accept it with `dexter mcp trust`.", "Install it."]
    assert odd.pids == []
