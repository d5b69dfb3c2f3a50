"""Questions in RPC mode: those of extensions, of permissions and of trust."""

import asyncio

from dexter.frontends.rpc import dialogs
from dexter.testing import Call
from tests.support.requests import tool_results

ASKING = """
    from dexter import hooks

    def setup(api):
        async def ask(rest):
            ui = api.ui
            ui.set_status("k", "busy")
            ui.set_widget("k", ["a", "b"])
            ui.set_draft("draft")
            answers = [await ui.select("Pick", ["x", "y"]), await ui.confirm("Sure?", "Really")]
            return repr([*answers, await ui.input("Name", "me")])

        async def vet(hook):
            if hook.text == "vet":
                return hook.replace(handled=await api.ui.confirm("Drop it?"))

        api.register_command("ask", ask)
        api.on(hooks.Input, vet)
"""


def test_an_extension_asks_and_an_unfit_answer_declines(rpc, extension):
    extension(ASKING)
    client = rpc()
    for answers, expected in (
        (({"value": "y"}, {"confirmed": True}, {"value": "Al"}), "['y', True, 'Al']"),
        (({"value": "z"}, {"confirmed": "no"}, {"cancelled": True}), "[None, False, None]"),
    ):
        id = client.send("prompt", message="/ask")
        for method, answer in zip(("select", "confirm", "input"), answers, strict=True):
            client.reply(method, **answer)
        client.next("response", id=id, success=True)
        assert client.all("message_end")[-1]["message"]["content"] == expected
    assert client.question("setStatus")["statusText"] == "busy"
    assert client.question("setWidget")["widgetLines"] == ["a", "b"]
    assert client.question("set_editor_text")["text"] == "draft"
    for reason in ("none of the options", "`confirmed`"):
        assert reason in client.next("response", command="extension_ui_response")["error"]
    assert "No question" in client.refusal("extension_ui_response", value="x")

    id = client.send("prompt", message="vet")
    client.question("confirm")
    assert client.ask("get_state")["isStreaming"] is False
    client.ask("abort")
    assert "interrupted" in client.next("response", id=id)["error"]
    id = client.send("prompt", message="vet")
    client.reply("confirm", confirmed=True)
    assert client.next("response", id=id)["data"] == {"disposition": "handled"}
    assert not client.all("agent_settled")


def test_a_call_runs_only_if_the_client_says_yes(rpc, server, project):
    client = rpc("--permissions", "ask")
    calls = [Call("write", {"path": name, "content": ""}) for name in ("no", "yes", "eof")]
    server.script(*calls)
    server.otherwise = "ok"
    client.ask("prompt", message="go")
    assert client.reply("select", value="No")["title"].startswith("Allow write?")
    client.reply("select", value="Yes")
    client.question("select")
    assert client.end() == 0
    assert "declined" in tool_results(server.requests[1])[0]
    assert [path.name for path in project.iterdir()] == ["yes"]


def test_a_project_loads_only_once_the_client_trusts_it(rpc, extension, project):
    extension(ASKING, project / ".dexter")

    def loaded(client, id):
        return "ask" in [c["name"] for c in client.next("response", id=id)["data"]["commands"]]

    client = rpc()
    id = client.send("get_commands")
    assert client.reply("select", cancelled=True)["title"].startswith("Trust ")
    assert not loaded(client, id)
    client.send("new_session")
    id = client.send("get_commands")
    assert "timeout" not in client.reply("select", value="Yes")
    assert loaded(client, id)


async def test_a_client_that_never_answers_is_waited_for_only_once(monkeypatch):
    class Written(list):
        write = list.append

    monkeypatch.setattr(dialogs, "OPENING_TIMEOUT_MS", 1)
    ui = dialogs.Dialogs(records := Written(), lambda: None)
    with ui.opening():
        assert [await ui.confirm("First?"), await ui.confirm("Second?")] == [False, False]
    assert [(r["method"], r.get("timeout")) for r in records] == [("confirm", 1), ("notify", None)]
    later = asyncio.create_task(ui.confirm("In a run?"))
    await asyncio.sleep(0)
    assert records[-1]["title"] == "In a run?" and "timeout" not in records[-1]
    ui.dismiss()
    assert await later is False
