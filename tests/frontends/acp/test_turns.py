"""Prompts, and what the editor sees of them."""

import asyncio
import base64
import io
import json
from datetime import date

import pytest
from acp import RequestError, schema
from PIL import Image

from dexter import DexterError, Limits
from dexter.guard import history
from dexter.testing import Call, Failure, Raw, Reply
from tests.conftest import PRICE
from tests.support.editor import editor
from tests.support.waiting import until

HANG = Raw([], then="hang")
EDIT = Call("edit", {"path": "a.txt", "edits": [{"oldText": "two", "newText": "2"}]})


def picture(data):
    return schema.ImageContentBlock(data=data, mime_type="image/png")


def resource(path, text):
    contents = schema.TextResourceContents(uri=path.as_uri(), text=text)
    return schema.EmbeddedResourceContentBlock(resource=contents)


async def test_text_thoughts_and_usage_stream(server, project):
    server.script(Reply("Hello there", thinking="Hm.", piece_chars=4, input_tokens=1000))
    async with editor() as zed:
        assert await zed.say(await zed.new(project), "Greet me") == "end_turn"
    assert (zed.text(), zed.text("agent_thought_chunk")) == ("Hello there", "Hm.")
    assert len(zed.of("agent_message_chunk")) == 3
    usage = zed.of("usage_update")[-1]
    assert (usage.size, usage.cost.currency) == (128_000, "USD")
    assert usage.used >= 1000 and usage.cost.amount == pytest.approx(0.003, abs=1e-4)
    assert zed.of("session_info_update")[0].title == "Greet me"


async def test_an_unknown_cost_is_not_sent_as_zero(server, project, agent_dir):
    server.install(agent_dir)
    document = json.loads((file := agent_dir / "models.json").read_text())
    document["providers"]["scripted"]["local"] = False
    file.write_text(json.dumps(document))
    server.script("Hi")
    async with editor() as zed:
        await zed.say(await zed.new(project), "Hi")
    assert {update.cost for update in zed.of("usage_update")} == {None}


async def test_calls_have_kinds_locations_diffs_and_ids_of_their_own(server, project):
    (file := project / "a.txt").write_text("one\ntwo\n")
    read = Call("read", {"path": "a.txt", "offset": 2}, id="same")
    rewrite = Call("write", {"path": "a.txt", "content": "all new\n"}, id="same")
    create = Call("write", {"path": "b.txt", "content": "b"})
    shell = Call("bash", {"command": "echo '``` ![x](y)'; exit 3"})
    server.script(Call("read", {"path": "a.txt"}), read, EDIT, rewrite, create, shell, "Done")
    async with editor() as zed:
        await zed.say(await zed.new(project), "Go")
    started, ended = zed.of("tool_call")[1:], zed.ended_calls()[1:]
    assert [call.kind for call in started] == ["read", "edit", "edit", "edit", "execute"]
    assert len({call.tool_call_id for call in started}) == 5
    assert [call.tool_call_id for call in started] == [call.tool_call_id for call in ended]
    assert started[0].title == "read a.txt"
    assert {(c.locations[0].path, c.locations[0].line) for c in ended[:2]} == {(str(file), 2)}
    assert [(c.content[0].old_text, c.content[0].new_text) for c in ended[1:4]] == [
        ("one\ntwo\n", "one\n2\n"),
        ("one\n2\n", "all new\n"),
        (None, "b"),
    ]
    assert ended[4].status == "failed"
    assert ended[4].content[0].content.text.startswith("````\n``` ![x](y)\n")


async def test_a_diff_holds_no_key(server, project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-" + "k3y" * 12)
    (project / "a.txt").write_text(f"{key}\ntwo\n")
    server.script(EDIT, "Done")
    async with editor(model="scripted/model") as zed:
        await zed.say(await zed.new(project), "Go")
    assert zed.ended_calls()[0].content[0].new_text.endswith("\n2\n")
    assert key not in str(zed.updates)


@pytest.mark.parametrize(("answer", "text"), [("Yes", "one\n2\n"), ("No", "one\ntwo\n")])
async def test_a_request_for_permission_shows_its_call_and_diff(server, project, answer, text):
    (file := project / "a.txt").write_text("one\ntwo\n")
    server.script(EDIT, "Done")
    async with editor(permissions="ask") as zed:
        zed.answers = [answer]
        await zed.say(await zed.new(project), "Go")
    [(call, options)], [started] = zed.questions, zed.of("tool_call")
    assert call.tool_call_id == started.tool_call_id
    assert "It writes " in call.content[0].content.text
    assert (call.content[1].old_text, call.content[1].new_text) == ("one\ntwo\n", "one\n2\n")
    assert [o.kind for o in options] == ["reject_once", "allow_once", *["allow_always"] * 2]
    assert file.read_text() == text


async def test_a_rule_for_the_session_holds_in_that_session_alone(server, project):
    server.script(*[Call("bash", {"command": "touch x"}), "Done"] * 3)
    async with editor(permissions="ask") as zed:
        zed.answers = ["Yes, and for this session", "No"]
        first, second = await zed.new(project), await zed.new(project)
        for id in (first, first, second):
            await zed.say(id, "Go")
    assert [call.status for call in zed.ended_calls()] == ["completed", "completed", "failed"]
    assert "touch x" in zed.questions[0][0].content[1].content.text


async def test_cancel_ends_one_session_at_its_question_and_spares_another(server, project):
    server.script(HANG, Call("write", {"path": "x", "content": "x"}), "Again")
    async with editor(permissions="ask") as zed:
        zed.answers = [None]
        first, second = await zed.new(project), await zed.new(project)
        waiting = asyncio.create_task(zed.say(first, "Wait"))
        await until(lambda: server.requests)
        asking = asyncio.create_task(zed.say(second, "Write"))
        await until(lambda: zed.questions)
        await zed.agent.cancel(second)
        assert await asking == "cancelled"
        assert await zed.say(second, "Go on") == "end_turn"
        assert not waiting.done()
        await zed.agent.cancel(first)
        assert await waiting == "cancelled"
    assert zed.ended_calls()[0].status == "failed"
    assert not (project / "x").exists()


async def test_images_and_resources_reach_the_model(server, project, agent_dir):
    server.install(agent_dir, input=["text", "image"], cost=PRICE)
    Image.new("RGB", (8, 8)).save(png := io.BytesIO(), "PNG")
    image = picture(base64.b64encode(png.getvalue()).decode())
    link = schema.ResourceContentBlock(name="b", uri=(project / "b c.py").as_uri())
    (agent_dir / "prompts").mkdir()
    (agent_dir / "prompts" / "check.md").write_text("Check $@ with care.")
    server.script("Seen", "Seen")
    async with editor() as zed:
        id = await zed.new(project)
        await zed.say(id, "/check ", resource(project / "a.py", "unsaved"), link, image)
        assert await zed.say(id, image) == "end_turn"
    text, sent = server.requests[0].json["messages"][-1]["content"]
    assert text["text"] == (
        f'<file name="{project}/a.py">\nunsaved\n</file>\n'
        f"Check {project}/a.py {project}/b c.py with care."
    )
    assert sent["image_url"]["url"].startswith("data:image/png")


async def test_bad_content_and_forbidden_files_are_not_sent(server, project, settings):
    settings(permissions={"deny": ["read(private/**)"]})
    blob = schema.BlobResourceContents(uri="file:///a.pdf", blob="AAAA")
    async with editor() as zed:
        id = await zed.new(project)
        for block, cause in [
            (resource(project / "private" / "a", "text"), "denies"),
            (schema.AudioContentBlock(data="AAAA", mime_type="audio/wav"), "no audio"),
            (picture("AAAA"), "Cannot attach an image"),
            (schema.EmbeddedResourceContentBlock(resource=blob), "binary"),
            (schema.ResourceContentBlock(name="a", uri="file://[a"), "not a URI"),
            (" ", "empty"),
        ]:
            with pytest.raises(RequestError, match=cause):
                await zed.say(id, block)
    assert not server.requests


async def test_a_failure_is_an_error_and_a_refusal_takes_the_prompt_back(server, project):
    refusal = Raw([{"choices": [{"index": 0, "delta": {}, "finish_reason": "content_filter"}]}])
    server.script(refusal, Failure(400, "no such thing"))
    async with editor() as zed:
        id = await zed.new(project)
        assert await zed.say(id, "Forbidden") == "refusal"
        with pytest.raises(RequestError, match="no such thing"):
            await zed.say(id, "Allowed")
    assert b"Forbidden" not in server.requests[1].body


@pytest.mark.parametrize(
    ("caps", "reason"),
    [({"max_turns": 1}, "max_turn_requests"), ({"max_tokens": 30_000}, "max_tokens")],
)
async def test_sessions_in_two_folders_share_the_caps(server, project, tmp_path, caps, reason):
    (other := tmp_path / "other").mkdir()
    server.script(Reply("Done", input_tokens=29_000))
    async with editor(limits=Limits(**caps)) as zed:
        first, second = await zed.new(project), await zed.new(other)
        assert await zed.say(first, "Go") == "end_turn"
        assert await zed.say(second, "Go") == reason
    assert len(server.requests) == 1
    assert "--max-t" in zed.text()
    assert zed.of("usage_update")[-1].cost is None  # the second has spent nothing


async def test_a_prompt_waits_for_the_one_before_it(server, project):
    server.script("First", "Second")
    async with editor() as zed:
        id = await zed.new(project)
        assert await asyncio.gather(zed.say(id, "One"), zed.say(id, "Two")) == ["end_turn"] * 2
    assert zed.text() == "FirstSecond"


async def test_an_inner_call_is_approved_on_the_row_of_the_outer(server, project):
    server.script(Call("use_tool", {"name": "write", "arguments": {"path": "x", "content": "x"}}))
    server.script("Done")
    async with editor(permissions="ask") as zed:
        zed.answers = ["Yes"]
        await zed.say(await zed.new(project), "Go")
    [(asked, _)], [ended] = zed.questions, zed.ended_calls()
    assert (asked.tool_call_id, asked.kind) == (ended.tool_call_id, "edit")
    assert asked.content[1] == ended.content[0]


async def test_subagents_ask_the_editor_and_share_the_cap_on_agents(server, project):
    delegate = Call("subagent", {"task": "Write x"})
    server.script(delegate, Call("write", {"path": "x", "content": "x"}), "Written", "Done")
    server.script(delegate, "Refused")
    async with editor(permissions="ask", limits=Limits(max_agents=1)) as zed:
        zed.answers = ["Yes"]
        for _ in range(2):
            await zed.say(await zed.new(project), "Go")
    assert zed.questions[0][0].title.endswith("Allow write?") and (project / "x").exists()
    assert b"--max-agents 1" in server.requests[-1].body


async def test_under_a_cap_each_folder_is_charged_its_own_spend(server, project):
    (other := project.with_name("other")).mkdir()
    server.script("One", Call("subagent", {"task": "Look"}), "Looked", "Two")
    async with editor(limits=Limits(max_cost=5)) as zed:
        for folder in (project, other):
            await zed.say(await zed.new(folder), "Go")
    spent = history.read(date.min, pytest.fail).groups["project"]
    assert {name: one.requests for name, one in spent.items()} == {str(project): 1, str(other): 3}


async def test_a_prompt_waits_for_an_extensions_run_and_cancel_ends_both(server, project):
    runs = []

    def setup(api):
        api.register_command(
            "own", lambda rest: runs.append(asyncio.ensure_future(api.session.prompt("Own")))
        )

    server.script(HANG, Call("bash", {"command": "true"}), "Own", "Mine")
    async with editor(extensions=[setup], permissions="unrestricted") as zed:
        await zed.say(id := await zed.new(project), "/own")
        await until(lambda: server.requests)
        waiting = asyncio.create_task(zed.say(id, "Never"))
        await zed.agent.list_sessions()
        await zed.agent.cancel(id)
        assert (await waiting, (await runs[0]).status) == ("cancelled", "aborted")
        await zed.say(id, "/own")
        assert await zed.say(id, "Mine") == "end_turn"
    assert zed.text() == "OwnMine"


async def test_an_error_holds_no_key(server, project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-real-0123456789abcdef")

    def setup(api):
        def fail(rest):
            raise DexterError(f"{key} was refused")

        api.register_command("fail", fail)

    async with editor(extensions=[setup]) as zed:
        with pytest.raises(RequestError, match=r"^\[dexter-masked:.* was refused"):
            await zed.say(await zed.new(project), "/fail")
