"""Sessions, models and what may be seen of them in RPC mode."""

import json
from datetime import date
from pathlib import Path

import pytest

from dexter.guard import history
from dexter.system.paths import Place
from dexter.testing import Call, Failure, Raw
from tests.support.command import dexter
from tests.support.requests import user_texts


def test_a_cap_holds_across_new_switched_forked_and_cloned_sessions(rpc, server):
    client = rpc("--max-turns", 1)
    server.script("ok")
    assert client.run("one")["status"] == "done"
    first = client.ask("get_state")["sessionFile"]
    prompt = client.ask("get_fork_messages")["messages"][0]["entryId"]
    spent = client.ask("get_session_stats")
    assert spent["cost"] > 0 and spent["assistantMessages"] == 1
    for type, fields, cost in (
        ("clone", {}, spent["cost"]),
        ("new_session", {"parentSession": first}, 0),
        ("switch_session", {"sessionPath": first}, spent["cost"]),
        ("fork", {"entryId": prompt}, 0),
    ):
        assert client.ask(type, **fields)["cancelled"] is False
        settled = client.run("more")
        assert settled["status"] == "limit" and "--max-turns 1" in settled["error"]
        stats = client.ask("get_session_stats")
        assert abs(stats["cost"] - cost) < 1e-9
        header = json.loads(Path(stats["sessionFile"]).read_text().split("\n")[0])
        assert header.get("parentSession") == (None if type == "switch_session" else first)
    assert len(server.requests) == 1


def test_a_session_without_a_file_forks_and_refusals_leave_it_as_it_is(rpc, server, tmp_path):
    client = rpc("--no-session")
    server.otherwise = "ok"
    client.run("one")
    client.run("two")
    before, entries = client.ask("get_state"), client.ask("get_entries")
    assert "sessionFile" not in before
    assert "not a file" in client.refusal("switch_session", sessionPath=str(tmp_path / "gone"))
    assert "not found" in client.refusal("fork", entryId="nothing")
    assert "not found" in client.refusal("get_entries", since="nothing")
    assert "no prompt" in client.refusal("fork", entryId=entries["leafId"])
    assert "no model" in client.refusal("set_model", provider="scripted", modelId="")
    assert "`level`" in client.refusal("set_thinking_level", level="deep")
    assert "empty" in client.refusal("set_session_name", name=" ")
    assert ".html" in client.refusal("export_html", outputPath="main.py")
    assert "NUL" in client.refusal("bash", command="\0")
    assert "Unknown command" in client.refusal("dance")
    assert client.ask("cycle_thinking_level") is None
    assert client.ask("get_state") == before
    second = client.ask("get_fork_messages")["messages"][1]["entryId"]
    assert client.ask("get_entries", since=second)["entries"] == entries["entries"][-1:]
    client.ask("fork", entryId=second)
    client.run("other")
    assert user_texts(server.requests[-1]) == ["one", "other"]


def test_an_extension_can_keep_the_session_and_run_the_shell_command(rpc, extension):
    extension("""
        from dexter.agent import hooks

        def setup(api):
            async def ask(hook):
                return hook.replace(cancelled=not await api.ui.confirm("Leave?"))

            api.on(hooks.BeforeLeaving, ask)
            api.on(hooks.UserShell, lambda hook: hook.replace(output="elsewhere", code=4))
    """)
    client = rpc()
    ran = client.ask("bash", command="true")
    assert (ran["output"], ran["exitCode"]) == ("elsewhere", 4)
    first = client.ask("get_state")["sessionId"]
    for leave in (False, True):
        id = client.send("new_session")
        client.reply("confirm", confirmed=leave)
        assert client.next("response", id=id)["data"] == {"cancelled": not leave}
        assert (client.ask("get_state")["sessionId"] != first) is leave


def test_a_long_session_keeps_the_entries_that_we_do_not_know(rpc, project, tmp_path):
    stamp = "2026-01-01T00:00:00.000Z"
    header = {"type": "session", "version": 3, "id": "s", "timestamp": stamp, "cwd": str(project)}
    kinds = [{"type": "future", "n": n} for n in range(3000)]
    kinds[-1] = {"type": "label", "targetId": "e0", "label": "start"}
    entries = [
        {**kind, "id": f"e{n}", "parentId": f"e{n - 1}" if n else None, "timestamp": stamp}
        for n, kind in enumerate(kinds)
    ]
    (path := tmp_path / "long.jsonl").write_text("\n".join(map(json.dumps, [header, *entries])))
    done = dexter("--mode", "rpc", "--session", path, stdin='{"type":"get_tree"}')
    tree = done.stdout.splitlines()[-1]
    assert tree.count("{") == tree.count("}") and tree.count('"future"') == 2999
    assert f'"label":"start","labelTimestamp":"{stamp}","children":[{{"entry":' in tree
    client = rpc("--session", path)
    client.ask("clone")
    assert client.ask("get_entries")["entries"][:3000] == entries


def test_no_key_is_in_any_output(rpc, server, agent_dir, project, extension):
    key, header, password = "sk-real-0123456789abcdef", "header-0123456789", "pass-0123456789"
    models = json.loads((path := agent_dir / "models.json").read_text())
    models["providers"]["scripted"] |= {"apiKey": key, "headers": {"X-Own": header}}
    other = models["providers"]["scripted-anthropic"]
    other["baseUrl"] = other["baseUrl"].replace("//", f"//me:{password}@")
    path.write_text(json.dumps(models))
    (project / "file").write_text(key)
    extension("""
        def setup(api):
            api.register_command("leak", lambda rest: api.notify(open("file").read()))
    """)
    client = rpc()
    server.script(Call("read", {"path": "file"}), Failure(400, f"bad key {key}"))
    assert "[dexter-masked:" in client.ask("bash", command="cat file")["output"]
    client.ask("follow_up", message=key)
    client.run(f"my key is {key}")
    client.ask("set_session_name", name=key)
    client.ask("prompt", message="/leak")
    client.refusal("set_model", provider="scripted", modelId=key)
    for type in ("get_state", "get_available_models", "cycle_model", "get_messages", "get_tree"):
        client.ask(type)
    client.ask("get_entries")
    page = Path(client.ask("export_html")["path"]).read_text()
    assert client.end() == 0
    output = json.dumps(client.records) + page + client.process.stderr.read().decode()
    assert not [secret for secret in (key, header, password) if secret in output]


def test_a_run_goes_on_unless_its_session_is_really_left(rpc, server, extension, project):
    extension("""
        from dexter.agent import hooks

        def setup(api):
            api.on(hooks.BeforeLeaving, lambda hook: hook.replace(cancelled=hook.reason == "fork"))
    """)
    client = rpc()
    server.script(Raw([], then="hang"))
    client.ask("prompt", message="go")
    client.next("message_end")
    (project / "notes.jsonl").write_text("no session")
    for name in ("gone.jsonl", "notes.jsonl"):
        client.refusal("switch_session", sessionPath=str(project / name))
    prompt = client.ask("get_fork_messages")["messages"][0]["entryId"]
    assert client.ask("fork", entryId=prompt) == {"cancelled": True}
    assert client.ask("get_state")["isStreaming"]
    client.ask("new_session")
    assert [settled["aborted"] for settled in client.all("agent_settled")] == [True]


def test_the_flag_names_the_first_session_and_each_folder_is_charged(rpc, server, project):
    (other := project.with_name("other")).mkdir()
    server.otherwise = "ok"
    assert "empty" in dexter("--name", " ").stderr
    printed = dexter("--mode", "json", "--name", "over  there", "one", cwd=other)
    client = rpc("--name", "here")
    assert client.ask("get_state")["sessionName"] == "here"
    client.run("two")
    id = json.loads(printed.stdout.split("\n")[0])["id"]
    [path] = Place.SESSIONS.path.glob(f"*/*{id}.jsonl")
    client.ask("switch_session", sessionPath=str(path))
    assert client.ask("get_state")["sessionName"] == "over there"
    client.run("three")
    spent = history.read(date.min, pytest.fail).groups["project"]
    assert {name: one.requests for name, one in spent.items()} == {str(project): 1, str(other): 2}
