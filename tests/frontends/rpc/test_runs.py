"""Prompts, queues, aborts and shell commands in RPC mode."""

import base64
import io
from pathlib import Path

import PIL.Image

from dexter.testing import Call, Failure, Raw
from tests.support.requests import tool_results, user_texts
from tests.support.rpc import Held
from tests.support.waiting import wait_until

HANG = Raw([], then="hang")
QUEUED, HANDLED = {"disposition": "queued"}, {"disposition": "handled"}


def said(server):
    """For each request, the user's words that came since the last."""
    texts = ["\n\n".join(user_texts(request)).split("\n\n") for request in server.requests]
    return [now[len(before) :] for before, now in zip([[], *texts], texts, strict=False)]


def test_queues_deliver_by_their_modes_within_one_run(rpc, server):
    client = rpc()
    server.otherwise = "ok"
    for mode, expected in (
        ("one-at-a-time", [["s1"], ["s2"], ["f1"], ["f2"]]),
        ("all", [["s1", "s2"], ["f1", "f2"]]),
    ):
        server.script(held := Held("ok"))
        client.ask("set_steering_mode", mode=mode)
        client.ask("set_follow_up_mode", mode=mode)
        client.ask("prompt", message="go")
        held.reached()
        assert "streamingBehavior" in client.refusal("prompt", message="impatient")
        assert client.ask("prompt", message="f1", streamingBehavior="followUp") == QUEUED
        assert client.ask("prompt", message="s1", streamingBehavior="steer") == QUEUED
        assert client.ask("follow_up", message="f2") == client.ask("steer", message="s2") == QUEUED
        state = client.ask("get_state")
        assert (state["isStreaming"], state["pendingMessageCount"]) == (True, 4)
        held.let_go()
        client.next("agent_settled")
        assert said(server)[-len(expected) :] == expected
    assert len(client.all("agent_start")) == len(client.all("agent_settled")) == 2
    assert client.all("queue_update")[-1] == {
        "type": "queue_update",
        "steering": [],
        "followUp": [],
    }


def test_an_abort_keeps_the_queue_for_the_next_prompt_or_for_clear_queue(rpc, server):
    client = rpc()
    server.script(HANG, "ok")
    client.ask("prompt", message="go")
    wait_until(lambda: server.requests)
    client.ask("follow_up", message="dropped")
    client.ask("abort")
    assert client.records[-2] == client.next("agent_settled", aborted=True)
    assert client.ask("clear_queue") == {"steering": [], "followUp": ["dropped"]}
    client.ask("steer", message="kept")
    assert client.run("again")["status"] == "done"
    assert said(server)[-1] == ["again", "kept"]


def test_commands_that_are_sent_at_once_start_in_their_order(rpc, server):
    client = rpc()
    server.otherwise = HANG
    client.send("set_model", provider="scripted-anthropic", modelId="model")
    client.send("prompt", message="go")
    client.send("follow_up", message="more")
    client.send("abort")
    state = client.ask("get_state")
    assert [(r["id"], r["success"]) for r in client.all("response")] == [
        (f"c{n}", True) for n in range(5)
    ]
    assert (state["isStreaming"], state["pendingMessageCount"]) == (False, 1)
    assert state["model"]["provider"] == "scripted-anthropic"


def test_a_command_settles_once_and_then_what_came_late_has_run(rpc, server, extension):
    extension("""
        import asyncio

        def setup(api):
            async def twice(rest):
                await api.session.prompt("one")
                await api.session.prompt("two")
                await api.ui.confirm("Done?")

            async def later(rest):
                global task
                task = asyncio.create_task(api.session.prompt("by itself"))

            api.register_command("twice", twice)
            api.register_command("later", later)
            api.register_command("hello", lambda rest: f"Hello {rest}")
            api.register_command("broken", lambda rest: 1 / 0)
    """)
    client = rpc()
    server.otherwise = "ok"
    assert client.ask("prompt", message="/twice") == {"disposition": "started"}
    question = client.question("confirm")
    assert client.ask("prompt", message="/hello you") == HANDLED
    assert client.all("message_end")[-1]["message"]["content"] == "Hello you"
    assert "ZeroDivisionError" in client.refusal("prompt", message="/broken")
    assert "cannot be queued" in client.refusal("steer", message="/hello")
    assert client.ask("prompt", message="late", streamingBehavior="followUp") == QUEUED
    client.ask("follow_up", message="later still")
    assert not client.all("agent_settled")
    client.send("extension_ui_response", id=question["id"], confirmed=True)
    assert client.next("agent_settled")["status"] == "done"
    assert said(server) == [["one"], ["two"], ["late"], ["later still"]]
    assert client.ask("prompt", message="/later") == HANDLED
    client.next("agent_settled")
    assert client.end() == 0
    assert (said(server)[-1], len(client.all("agent_settled"))) == (["by itself"], 2)


def test_skills_templates_and_images_reach_the_model(rpc, server, agent_dir, tmp_path):
    server.install(agent_dir, input=["text", "image"])
    (skill := agent_dir / "skills" / "tidy" / "SKILL.md").parent.mkdir(parents=True)
    skill.write_text("---\ndescription: Tidy up\n---\nSweep the floor.")
    (template := tmp_path / "fix.md").write_text("Fix $1 now")
    client = rpc("--prompt-template", template)
    found = {one["name"]: one for one in client.ask("get_commands")["commands"]}
    assert [found[name]["source"] for name in ("plan", "fix", "skill:tidy")] == [
        *("extension", "prompt", "skill")
    ]
    assert found["skill:tidy"]["sourceInfo"]["path"] == str(skill)
    assert [found[n]["sourceInfo"]["scope"] for n in ("fix", "skill:tidy")] == ["temporary", "user"]
    PIL.Image.new("RGB", (8, 8)).save(png := io.BytesIO(), "PNG")
    image = {"type": "image", "data": base64.b64encode(png.getvalue()).decode()}
    image["mimeType"] = "image/png"
    assert "image" in client.refusal("prompt", message="see", images=[image | {"data": "bm8="}])
    assert "no images" in client.refusal("prompt", message="/plan", images=[image])
    assert "empty" in client.refusal("prompt", message=" ")
    server.script("ok")
    client.ask("steer", message="/fix it", images=[image])
    client.run("/skill:tidy", images=[image])
    assert b"Sweep the floor." in server.requests[0].body and said(server)[0][-1] == "Fix it now"
    assert server.requests[0].body.count(b"data:image/png") == 2


def test_bash_streams_all_output_and_never_parts_a_call_from_its_result(rpc, server):
    client = rpc("--permissions", "unrestricted")
    id = client.send("bash", command="seq 60000", excludeFromContext=True)
    long = client.next("response", id=id)["data"]
    streamed = "".join(r["delta"] for r in client.all("bash_execution_update") if r["id"] == id)
    assert streamed.split() == list(map(str, range(1, 60001)))
    assert long["truncated"] and Path(long["fullOutputPath"]).read_text() == streamed

    id = client.send("bash", command="echo started; sleep 100", excludeFromContext=True)
    client.next("bash_execution_update", id=id)
    client.ask("abort_bash")
    stopped = client.next("response", id=id)["data"]
    assert stopped == {"output": "started\n", "cancelled": True, "truncated": False}

    waiting = "until [ -e go ]; do sleep 0.02; done; echo waited"
    server.script(Call("bash", {"command": waiting}), "ok", "ok")
    client.ask("prompt", message="wait")
    client.next("tool_execution_start")
    assert client.ask("bash", command="echo meanwhile")["exitCode"] == 0
    Path("go").touch()
    client.next("agent_settled")
    client.run("and?")
    assert "waited" in tool_results(server.requests[1])[0]
    assert said(server)[1] == [] and "meanwhile" in said(server)[2][0]
    assert said(server)[0] == ["wait"]


def test_retries_can_be_cut_short_and_turned_off_for_later_sessions(rpc, server, settings):
    settings(retry={"baseDelayMs": 60_000})
    client = rpc()
    server.otherwise = Failure(500, "down")
    client.ask("prompt", message="go")
    client.next("auto_retry_start")
    client.ask("abort_retry")
    assert client.next("auto_retry_end")["success"] is False
    client.next("agent_settled")
    client.ask("set_auto_retry", enabled=False)
    client.ask("set_auto_compaction", enabled=False)
    client.ask("new_session")
    assert client.run("again")["status"] == "failed"
    assert "down" in client.question("notify")["message"]
    assert len(server.requests) == 2
    assert client.ask("get_state")["autoCompactionEnabled"] is False


def test_a_compaction_refuses_prompts_and_can_be_aborted(rpc, server, settings):
    settings(compaction={"keepRecentTokens": 1})
    client = rpc()
    assert "nothing to compact" in client.refusal("compact")
    server.script("long " * 2000, "ok", HANG)
    client.run("one")
    client.run("two")
    id = client.send("compact")
    wait_until(lambda: len(server.requests) == 3)
    assert client.ask("get_state")["isCompacting"]
    assert "compaction" in client.refusal("prompt", message="now", streamingBehavior="steer")
    client.ask("abort")
    assert "cancelled" in client.next("response", id=id, success=False)["error"]
