"""RPC mode against the real pi: its client drives us, and its own answers are the measure."""

import json
import os
import subprocess
from pathlib import Path

from dexter.testing import Call, Reply, ScriptedServer
from scripts import peers
from tests.conftest import PRICE
from tests.support.command import DEXTER
from tests.support.peers import program
from tests.support.requests import user_texts
from tests.support.rpc import Client, Held

PACKAGE = peers.FOLDER / "pi" / "node_modules" / "@earendil-works" / "pi-coding-agent"
LAUNCHER = Path(__file__).parents[3] / "integrations" / "pi" / "dexter.mjs"
STATED_DIFFERENCES = {
    ".compact.usage",
    ".compact.details.readFiles",
    ".compact.details.modifiedFiles",
    ".get_session_stats.contextUsage.tokens",
    ".get_session_stats.contextUsage.percent",
    ".get_commands.commands.sourceInfo.baseDir",
}


def test_pis_client_prompts_steers_aborts_switches_compacts_and_forks(
    server, settings, monkeypatch
):
    program("pi")
    monkeypatch.setenv("PATH", f"{Path(DEXTER).parent}{os.pathsep}{os.environ['PATH']}")
    settings(compaction={"keepRecentTokens": 10}, permissions={"mode": "unrestricted"})
    waiting = Call("bash", {"command": "until [ -e steered ]; do sleep 0.02; done"})
    hanging = Call("bash", {"command": "sleep 100"})
    server.script("one", waiting, "two " * 2000, hanging, "four", "the notes", "forked")
    script = Path(__file__).with_name("pi_client.mjs")
    done = subprocess.run(
        [program("node"), script, PACKAGE, LAUNCHER], capture_output=True, text=True, timeout=100
    )
    assert (done.returncode, done.stderr) == (0, "")
    seen, requests = json.loads(done.stdout), server.requests
    assert seen["events"][-3:] == ["turn_end", "agent_end", "agent_settled"]
    assert (seen["answer"], seen["prompted"], seen["steered"]) == ("one", "started", "queued")
    assert user_texts(requests[2])[-1] == "turn left"
    assert seen["aborted"] is True
    assert (seen["model"], requests[4].api) == ("scripted-anthropic", "anthropic-messages")
    assert b"keep the turns" in requests[5].body
    assert "the notes" in seen["compaction"]["summary"]
    assert seen["fork"] == {"text": "second", "cancelled": False}
    assert seen["after"]["sessionFile"] != seen["before"]["sessionFile"]
    assert user_texts(requests[6])[-2:] == ["first", "instead"]


def tour(client, server):
    """Every command once. Returns the data of each response, and the events of a steered run."""
    held, data = Held(Reply("looking", [Call("read", {"path": "file"})])), {}
    server.script(held, "steered", "followed " * 2000, "last", "notes", "notes")

    def ask(type, **fields):
        data[type] = client.ask(type, **fields)
        return data[type]

    ask("prompt", message="go")
    held.reached()
    ask("follow_up", message="then this")
    ask("steer", message="this way")
    held.let_go()
    client.next("agent_settled")
    story = [
        (record["type"], record.get("message", {}).get("role"))
        for record in client.records
        if record["type"] not in ("response", "message_update", "queue_update")
    ] + client.all("queue_update")
    client.run("more")
    ask("bash", command="echo hi; exit 3")
    ask("set_model", provider="scripted", modelId="model")
    ask("set_thinking_level", level="high")
    ask("set_session_name", name="tour")
    for type in ("set_steering_mode", "set_follow_up_mode"):
        ask(type, mode="all")
    for type in ("set_auto_compaction", "set_auto_retry"):
        ask(type, enabled=False)
    ask("compact")
    for type in (
        *("abort", "abort_retry", "abort_bash", "clear_queue", "get_state", "get_messages"),
        *("get_available_models", "get_available_thinking_levels", "cycle_thinking_level"),
        *("get_session_stats", "export_html", "get_entries", "get_tree", "get_commands"),
        *("get_last_assistant_text", "get_fork_messages", "cycle_model", "clone"),
    ):
        ask(type)
    ask("fork", entryId=data["get_fork_messages"]["messages"][1]["entryId"])
    data["forked"] = [one["text"] for one in client.ask("get_fork_messages")["messages"]]
    ask("new_session")
    ask("switch_session", sessionPath=data["get_state"]["sessionFile"])
    data["events"] = {record["type"] for record in client.records}
    assert client.end() == 0
    return data, story


def lacking(theirs, ours, path=""):
    """The fields of theirs that ours lack, or have with another type."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for name, value in theirs.items():
            yield from lacking(value, ours.get(name, ...), f"{path}.{name}")
    elif isinstance(theirs, list) and isinstance(ours, list) and theirs and ours:
        yield from lacking(theirs[-1], ours[-1], path)
    elif type(theirs) is not type(ours) and {type(theirs), type(ours)} != {int, float}:
        yield path


def test_the_same_commands_get_the_same_answers_as_from_pi(
    rpc, server, settings, agent_dir, project, tmp_path
):
    (project / "file").write_text("text")
    pi_dir, short_tail = tmp_path / "home" / ".pi" / "agent", {"keepRecentTokens": 1}
    settings(compaction=short_tail)
    with ScriptedServer() as pi_server:
        for one, folder in ((server, agent_dir), (pi_server, pi_dir)):
            one.install(folder, reasoning=True, cost=PRICE)
            (folder / "prompts").mkdir()
            (folder / "prompts" / "fix.md").write_text("Fix $1")
        (pi_dir / "settings.json").write_text(json.dumps({"compaction": short_tail}))
        argv = [program("pi"), "--mode", "rpc", "--model", "scripted/model"]
        with Client(argv, env=os.environ | peers.PI_OFFLINE) as pi:
            theirs, their_story = tour(pi, pi_server)
    ours, our_story = tour(rpc("-ns"), server)
    assert our_story == their_story
    assert theirs.pop("events") <= ours.pop("events")
    for one in (ours, theirs):  # below its first entry, a tree differs by each program's records
        one["get_tree"]["tree"][0]["children"].clear()
    for name in ("bash", "get_available_thinking_levels", "cycle_thinking_level", "fork", "forked"):
        assert ours[name] == theirs[name]
    for name in ("userMessages", "assistantMessages", "toolCalls", "toolResults", "totalMessages"):
        assert ours["get_session_stats"][name] == theirs["get_session_stats"][name]
    roles = [message["role"] for message in ours["get_messages"]["messages"]]
    assert (*roles[:2], roles[-1]) == ("system", "compactionSummary", "bashExecution")
    assert set(lacking(theirs, ours)) == STATED_DIFFERENCES
