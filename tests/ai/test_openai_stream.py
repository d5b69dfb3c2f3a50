import json

import pytest

from dexter.ai.messages import Thinking
from dexter.guard.spend import cost_text
from dexter.testing import Raw, Reply
from dexter.testing.streams import events_for
from tests.support.wire import DONE, call_chunk, chunk, chunks, run, sent, usage_chunk

A, B = '{"path":"a"}', '{"path":"b"}'
TWO_CALLS = {
    "no index": [call_chunk("ls", A, id="1"), call_chunk("ls", B, id="2")],
    "index 0": [call_chunk("ls", A, id="1", index=0), call_chunk("ls", B, id="2", index=0)],
    "no ids": [call_chunk("ls", A, index=0), call_chunk("ls", B, index=0)],
    "one id": [call_chunk("ls", A, id="1"), call_chunk("ls", B, id="1")],
    "objects": [call_chunk("ls", {"path": "a"}), call_chunk("ls", {"path": "b"})],
    "interleaved": [
        call_chunk("ls", A[:4], id="1", index=0),
        call_chunk("ls", B[:4], id="2", index=1),
        call_chunk("", A[4:], id="", index=0),
        call_chunk(None, B[4:], index=1),
    ],
    "to the last": [
        call_chunk("ls", A, id="1"),
        call_chunk("ls", B[:4], id="2"),
        call_chunk(None, B[4:]),
    ],
    "repeated heads": [
        call_chunk("ls", A[:4], id="1", index=0),
        call_chunk("ls", A[4:], id="1", index=0),
        call_chunk(None, "", id="2", index=1),
        call_chunk("ls", B, index=1),
    ],
}


@pytest.mark.parametrize("form", TWO_CALLS)
async def test_a18_parallel_calls_are_told_apart(server, form):
    server.script(chunks(*TWO_CALLS[form]), "done")
    calls = (await run()).replies[0].calls
    assert [(call.name, call.arguments) for call in calls] == [("ls", {"path": p}) for p in "ab"]
    assert len({call.id for call in calls}) == 2


async def test_a18_another_name_is_another_call(server):
    server.script(chunks(call_chunk("ls", "", index=0), call_chunk("read", A, index=0)), "done")
    calls = (await run()).replies[0].calls
    assert [(call.name, call.arguments) for call in calls] == [("ls", {}), ("read", {"path": "a"})]


@pytest.mark.parametrize("finish", ["stop", None, "end", "something_new"])
async def test_a25_the_calls_decide_whatever_the_finish_reason(server, project, finish):
    write = call_chunk("write", '{"path":"a","content":"x"}', id="1")
    server.script(chunks(write, finish=finish), chunks(chunk(content="done"), finish="tool_calls"))
    done = await run()
    assert [reply.stop_reason for reply in done.replies] == ["toolUse", "stop"]
    assert (project / "a").read_text() == "x"


@pytest.mark.parametrize(
    ("finish", "status"),
    [("error", "done"), ("network_error", "done"), ("content_filter", "failed")],
)
async def test_a25_an_error_like_finish_is_a_failure(server, project, finish, status):
    server.script(chunks(call_chunk("write", '{"path":"a","content":""}'), finish=finish), "again")
    done = await run()
    assert (done.status, done.replies[0].stop_reason) == (status, "error")
    assert not (project / "a").exists()


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_content": "hmm"},
        {"reasoning": "hmm", "reasoning_content": ""},
        {"reasoning_text": "hmm", "reasoning": None},
        {"reasoning_content": "hmm", "reasoning": "hmm"},
    ],
)
async def test_a26_reasoning_is_kept_apart_and_replayed_in_its_field(server, fields):
    field = next(iter(fields))
    server.script(chunks(chunk(**fields), chunk(content="Look."), call_chunk("ls")), "done")
    assert (await run()).replies[0].content[0] == Thinking("hmm", field)
    (replayed,) = sent(server.requests[1], "assistant")
    assert replayed.keys() == {"role", "content", "tool_calls", field}
    assert (replayed["content"], replayed[field]) == ("Look.", "hmm")


@pytest.mark.parametrize(
    ("text", "thought", "answer"),
    [
        ("\n<think>a < b</think>\n\nYes", "a < b", "Yes"),
        ("Use <think> tags", "", "Use <think> tags"),
        ("<thin", "", "<thin"),
    ],
)
async def test_a26_only_leading_think_tags_hold_reasoning(server, text, thought, answer):
    server.script(chunks(*(chunk(content=character) for character in text)))
    done = await run()
    thoughts = [b.thinking for b in done.replies[0].content if isinstance(b, Thinking)]
    assert ("".join(thoughts), done.answer) == (thought, answer)


async def test_a26_content_as_a_list_of_parts_is_read(server):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "hmm"}]}
    server.script(chunks(chunk(content=[thinking, {"type": "text", "text": "Yes"}])))
    done = await run()
    assert (done.replies[0].content[0].thinking, done.answer) == ("hmm", "Yes")


COUNTS = {"prompt_tokens": 100, "completion_tokens": 10}


@pytest.mark.parametrize(
    "ending",
    [
        [chunk("stop"), usage_chunk()],
        [chunk("stop"), {"usage": COUNTS}],
        [{"choices": [{"finish_reason": "stop", "usage": COUNTS}]}],
        [{**chunk("stop"), "x_groq": {"usage": COUNTS}}],
        [usage_chunk(100, 1), chunk("stop"), usage_chunk(), usage_chunk(0, 0), {"usage": None}],
    ],
)
async def test_a27_usage_is_found_wherever_it_comes(server, ending):
    server.script(Raw([chunk(content="hi"), *ending, DONE]))
    usage = (await run()).replies[0].usage
    assert (usage.input, usage.output, usage.estimated) == (100, 10, False)
    assert server.requests[0].json["stream_options"] == {"include_usage": True}


async def test_a27_missing_usage_is_a_labelled_estimate(server):
    server.script(chunks(chunk(content="word" * 100)))
    done = await run()
    usage = done.replies[0].usage
    assert (usage.estimated, usage.output) == (True, 100) and usage.input > 100
    assert cost_text(done.result.usage).startswith("~$")


async def test_a27_a_running_count_is_not_final_when_the_stream_fails(server):
    server.script(Raw([usage_chunk(100, 1), chunk(content="x" * 400), b"data: {\n\n"]), "done")
    usage = (await run()).replies[0].usage
    assert (usage.input, usage.output, usage.estimated) == (100, 100, True)


THOUGHT = {"completion_tokens_details": {"reasoning_tokens": 7}}


@pytest.mark.parametrize(
    ("fields", "counts"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 60}, "total_tokens": 110}, (40, 10, 60, 0)),
        ({"prompt_cache_hit_tokens": 60, "total_tokens": 110}, (40, 10, 60, 0)),
        (
            {"prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}},
            (10, 10, 60, 30),
        ),
        ({**THOUGHT, "total_tokens": 110}, (100, 10, 0, 0)),
        ({**THOUGHT, "total_tokens": 117}, (100, 17, 0, 0)),
        ({"prompt_tokens_details": {"cached_tokens": -500}}, (100, 10, 0, 0)),
    ],
)
async def test_a28_counts_are_disjoint_and_add_up_to_the_total(server, fields, counts):
    server.script(chunks(chunk(content="hi"), usage_chunk(**fields)))
    usage = (await run()).replies[0].usage
    assert (usage.input, usage.output, usage.cache_read, usage.cache_write) == counts
    assert usage.total_tokens == sum(counts) == fields.get("total_tokens", 110)


async def test_a32_reasoning_details_go_back_whole_and_unchanged(server):
    text = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
    sealed = {"type": "reasoning.encrypted", "data": "opaque", "id": "r1", "index": 1}
    reply = chunks(
        chunk(reasoning="one ", reasoning_details=[{**text, "text": "one "}]),
        chunk(reasoning="two", reasoning_details=[{**text, "text": "two"}]),
        chunk(reasoning_details=[{**text, "signature": "sig"}]),
        call_chunk("ls", id="1"),
        chunk(reasoning_details=[sealed]),
    )
    server.script(reply, "done")
    done = await run()
    (replayed,) = sent(server.requests[1], "assistant")
    assert replayed["reasoning_details"] == [
        {**text, "text": "one two", "signature": "sig"},
        sealed,
    ]
    steps = [event.assistant_message_event.type for event in done.of("message_update")]
    assert steps.count("thinking_start") == steps.count("thinking_end") == 1


async def test_a34_assistant_text_goes_back_as_the_one_string_that_it_was(server):
    pieces = [chunk(content="Hel"), chunk(reasoning="hmm"), chunk(content="lo")]
    server.script(chunks(*pieces, call_chunk("ls")), "done")
    await run()
    assert sent(server.requests[1], "assistant")[0]["content"] == "Hello"


async def test_a17_comments_split_lines_and_unknown_events_are_read_through(server, model):
    def noisy(request):
        body = b"\xef\xbb\xbf: OPENROUTER PROCESSING\r\n\r\nevent: keepalive\ndata: ping\n\n"
        body += b'data: {"type": "brand_new"}\n\nid: 7\nretry: 10\n\n'
        for event in events_for(Reply("é\u2028\x85😀"), request, 1):
            if not isinstance(event, bytes):
                lines = json.dumps(event, ensure_ascii=False, indent=0).encode().split(b"\n")
                event = b"".join(b"data:" + line + b"\r\n" for line in lines) + b"\r\n"
            body += event
        return Raw(body[n : n + 3] for n in range(0, len(body), 3))

    server.script(noisy)
    assert (await run(model)).answer == "é\u2028\x85😀"


async def test_a_refusal_field_is_the_answer(server):
    server.script(chunks(chunk(refusal="I will not.")))
    assert (await run()).answer == "I will not."
