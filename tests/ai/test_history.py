"""Whatever went wrong before, the next request is one that servers accept."""

import asyncio
import json

import pytest

import dexter
from dexter.testing import Call, Raw, Reply
from tests.support.requests import tool_results, user_texts
from tests.support.waiting import until
from tests.support.wire import (
    ANTHROPIC,
    OPENAI,
    blocks,
    call_chunk,
    chunk,
    chunks,
    images,
    output_limit,
    parts,
    picture,
    run,
    sent,
)

CUT = '{"path":"a","content":"hal'
ONE_PROTOCOL_IN_CI = pytest.mark.parametrize(
    "model", [OPENAI, pytest.param(ANTHROPIC, marks=pytest.mark.long)]
)


def edit_transcript(path, change):
    entries = [json.loads(line) for line in path.read_text().splitlines()]
    for entry in entries:
        if "message" in entry:
            change(entry["message"])
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))


def echo_tool(seen):
    async def echo(arguments, context):
        seen.append(arguments)
        return arguments.get("s", "")

    fields = {"n": {"type": "integer"}, "s": {"type": "string"}}
    tool = dexter.Tool("echo", "", {"type": "object", "properties": fields}, echo, listed=True)
    return [lambda api: api.register_tool(tool)]


async def test_a1_a_call_without_a_result_gets_one_and_a_stray_result_is_dropped(server, model):
    server.script(Call("bash", {"command": "echo $((6 * 7))"}), "done")
    stopped = await run(model, limits=dexter.Limits(max_turns=1))
    edit_transcript(
        stopped.result.transcript, lambda m: m["role"] == "toolResult" and m.update(toolCallId="x")
    )
    await run(continue_latest=True)
    (result,) = tool_results(server.requests[1])
    assert "interrupted and may have partly run" in result


async def test_a1_an_aborted_batch_is_answered_in_turns_and_summaries(server, settings, model):
    settings(compaction={"keepRecentTokens": 1})
    calls = [Call("bash", {"command": "sleep 60"}), Call("ls")]
    server.script(Reply("word " * 500, calls), "done", "The notes.")
    async with dexter.open_session(dexter.Options(model=model)) as session:
        session.subscribe(lambda event: event.type == "tool_execution_start" and session.abort())
        assert (await session.prompt("one")).status == "aborted"
        await session.prompt("two")
        assert await session.compact()
    assert len(tool_results(server.requests[1])) == 2
    assert b"may have partly run" in server.requests[2].body


@pytest.mark.parametrize("finish", ["length", "stop", "tool_calls"])
async def test_a2_cut_arguments_are_never_run(server, project, finish):
    server.script(chunks(call_chunk("write", CUT, id="1"), finish=finish), "done")
    await run()
    assert "send smaller pieces" in tool_results(server.requests[1])[0]
    assert not (project / "a").exists()


async def test_a2_the_output_limit_cuts_only_the_last_call(server, agent_dir, project, model):
    server.install(agent_dir, maxTokens=300)
    files = [{"path": "a", "content": "x"}, {"path": "b", "content": "x" * 5000}]
    server.script(Reply(calls=[Call("write", file) for file in files]), "done")
    await run(model)
    assert [path.name for path in project.iterdir()] == ["a"]
    assert "send smaller pieces" in tool_results(server.requests[1])[1]


async def test_a2_a_call_cut_before_its_arguments_is_not_run_without_them(server, model):
    use = {"type": "tool_use", "id": "1", "name": "echo", "input": {}}
    cut = {OPENAI: chunks(call_chunk("echo"), finish="length")}.get(model)
    server.script(cut or blocks(use, stop="max_tokens"), "done")
    await run(model, extensions=echo_tool(seen := []))
    assert not seen


@pytest.mark.parametrize("text", [CUT, "[1]", '{"a": NaN}', '{"a":1}{"a":2}', '{"a":' * 5000])
async def test_a3_bad_arguments_go_back_as_an_empty_object(server, model, text):
    server.script(Call("write", text), "done")
    await run(model)
    request = server.requests[1]
    assert text[:20] in tool_results(request)[0]
    assert b'"arguments":"{}"' in request.body or parts(request, "tool_use")[0]["input"] == {}


async def test_a7_each_reply_names_its_origin_and_thinking_goes_only_there(server, agent_dir):
    server.install(agent_dir, reasoning=True)
    server.script(*(Reply(f"answer {n}", thinking=f"thought {n}") for n in range(4)))
    async with dexter.open_session() as session:
        for name in (ANTHROPIC, OPENAI, ANTHROPIC, OPENAI):
            await session.set_model(name)
            await session.prompt("go on")
        origins = [(m.provider, m.api, m.model) for m in session.messages[1:4:2]]
    assert origins == [
        ("scripted-anthropic", "anthropic-messages", "model"),
        ("scripted", "openai-completions", "model"),
    ]
    seen = [[n for n in range(4) if b"thought %d" % n in r.body] for r in server.requests]
    assert seen == [[], [], [0], [1]]
    assert all(b"answer %d" % n in server.requests[3].body for n in range(3))


async def test_a7_a_switch_rechecks_images_window_and_effort(server, agent_dir, project):
    server.install(agent_dir, reasoning=True, input=["text", "image"])
    document = json.loads((path := agent_dir / "models.json").read_text())
    small = {"id": "small", "contextWindow": 20_000, "maxTokens": 99_000, "reasoning": True}
    document["providers"]["scripted"]["models"] += [small | {"thinkingLevelMap": {"high": None}}]
    path.write_text(json.dumps(document))
    (project / "a.png").write_bytes(picture())
    server.otherwise = "ok"
    async with dexter.open_session(dexter.Options(thinking="high")) as session:
        await session.prompt("look", ["a.png"])
        await session.set_model("small")
        await session.prompt("again")
        await session.set_model(OPENAI)
        await session.prompt("again")
    assert [len(images(request)) for request in server.requests] == [1, 0, 1]
    assert [r.json["reasoning_effort"] for r in server.requests] == ["high", "medium", "high"]
    assert b"reads only text" in server.requests[1].body
    assert output_limit(server.requests[1]) < 20_000


async def test_a12_an_aborted_reply_is_left_out(server, model):
    start = {"type": "message_start", "message": {}}
    server.script(Raw([start, chunk(reasoning_content="hmm")], then="hang"), "done")
    async with dexter.open_session(dexter.Options(model=model)) as session:
        running = asyncio.create_task(session.prompt("one"))
        await until(lambda: server.requests)
        session.abort()
        await running
        await session.prompt("two")
    assert (sent(server.requests[1], "assistant"), user_texts(server.requests[1])) == (
        [],
        ["one\n\ntwo"],
    )


async def test_a12_blank_text_is_left_out_and_an_empty_result_is_named(server, model):
    server.script(Reply(" \n", [Call("echo", {"s": ""})]), "done")
    await run(model, extensions=echo_tool([]))
    assert tool_results(server.requests[1]) == ["(no output)"]
    assert b'" \\n"' not in server.requests[1].body


@pytest.mark.parametrize("nine", [False, True])
async def test_a13_ids_suit_each_server_and_keep_their_results(server, agent_dir, model, nine):
    server.install(agent_dir, compat={"toolCallIdFormat": "nine-alphanumerics" if nine else "any"})
    ids = ["x" * 70 + "a", "x" * 70 + "b", "functions.echo:0|é", "same", "same"]
    batch = [Call("echo", {"s": str(n)}, id) for n, id in enumerate(ids)]
    server.script(Reply(calls=batch), Call("echo", {"s": "5"}, "same"), "done", "switched")
    await run(model, extensions=echo_tool([]))
    await run(OPENAI, continue_latest=True, extensions=echo_tool([]))
    last = server.requests[-1]
    calls = [call for reply in sent(last, "assistant") for call in reply.get("tool_calls", ())]
    asked = {call["id"]: json.loads(call["function"]["arguments"])["s"] for call in calls}
    assert asked == {result["tool_call_id"]: result["content"] for result in sent(last, "tool")}
    assert sorted(asked.values()) == list("012345")
    assert not nine or all(len(id) == 9 and id.isalnum() for id in asked)


async def test_a14_a_lone_surrogate_is_replaced_and_a_split_pair_is_joined(server, model):
    call = Call("echo", '{"s": "\\ud83d!"}')
    server.script(Reply("\ud83d\ude00 \ud83d", [call], piece_chars=1), "done")
    done = await run(model, "odd \udc80", extensions=echo_tool([]))
    assert done.replies[0].text == "😀 \ufffd"
    steps = [event.assistant_message_event for event in done.of("message_update")]
    assert next(step.delta for step in steps if step.type == "text_delta") == "😀"
    request = server.requests[1]
    assert (user_texts(request), tool_results(request)) == (["odd \ufffd"], ["\ufffd!"])


async def test_a14_an_undecodable_file_name_does_not_block_requests(server, project, model):
    (project / "caf\udce9").touch()
    server.script(Call("ls"), "done")
    assert (await run(model)).answer == "done"
    assert "caf" in tool_results(server.requests[1])[0]


IDLE = {
    "empty": Reply(""),
    "only thinking": Reply(thinking="hmm"),
    "markup": Reply("<tool_call>ls<arg_key>path</arg_key></tool_call>"),
    "markup in thinking": Reply("Looking.", thinking="<tool_call>ls</tool_call>"),
}


@pytest.mark.parametrize("kind", IDLE)
@ONE_PROTOCOL_IN_CI
async def test_a15_a_reply_that_does_nothing_is_nudged_twice_then_fails(server, model, kind):
    server.script(IDLE[kind], IDLE[kind], "done")
    assert (await run(model)).answer == "done"
    server.otherwise = IDLE[kind]
    done = await run(model)
    assert (done.status, len(server.requests)) == ("failed", 6)


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("", {}),
        ('""', {}),
        ("null", {}),
        ('{"n": "5"}', {"n": 5}),
        ('"{\\"n\\": 5.0}"', {"n": 5}),
    ],
)
@ONE_PROTOCOL_IN_CI
async def test_a16_arguments_are_coerced_when_nothing_is_lost(server, model, text, arguments):
    server.script(Call("echo", text), "done")
    await run(model, extensions=echo_tool(seen := []))
    assert seen == [arguments]


@pytest.mark.parametrize(
    ("call", "shown"),
    [
        (Call("echo", {"n": "5.5"}), '"n":{"type":"integer"}'),
        (Call("echo", {"s": {"a": 1}}), '"s":{"type":"string"}'),
        (Call("no.such tool"), "echo"),
        (Call(""), "echo"),
    ],
)
@ONE_PROTOCOL_IN_CI
async def test_a16_other_calls_get_the_expected_shape(server, model, call, shown):
    server.script(call, "done")
    await run(model, extensions=echo_tool(seen := []))
    assert not seen and shown in tool_results(server.requests[1])[0]
