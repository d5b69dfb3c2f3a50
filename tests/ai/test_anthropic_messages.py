import pytest

import dexter
from dexter.testing import Call, Failure, Raw, Reply
from tests.support.wire import ANTHROPIC, OPENAI, block, blocks, parts, run, sent, text_block

LS = {"type": "tool_use", "id": "t1", "name": "ls", "input": {}}
THINKS = Reply(calls=[Call("ls")], thinking="hmm")
OPTIONS = dexter.Options(model=ANTHROPIC)


@pytest.fixture(autouse=True)
def reasoning(server, agent_dir):
    server.install(agent_dir, reasoning=True, maxTokens=32_000)


def thinking(text, signature):
    return {"type": "thinking", "thinking": text, "signature": signature}


async def test_a42_blocks_go_back_in_order_and_untouched_also_after_a_resume(server):
    content = [
        thinking("  padded \n", "s1"),
        thinking("", "s2"),
        {"type": "redacted_thinking", "data": "opaque"},
        text_block(" one "),
        thinking("lone \ud83d", "s3"),
        text_block("two"),
        LS,
    ]
    server.script(blocks(*content, stop="tool_use"), "done", "again")
    await run(ANTHROPIC)
    await run(continue_latest=True)
    assert [sent(r, "assistant")[0]["content"] for r in server.requests[1:]] == [content] * 2


@pytest.mark.parametrize("allowed", [False, True])
async def test_a42_unsigned_thinking_is_sent_only_where_allowed(server, agent_dir, allowed):
    server.install(agent_dir, reasoning=True, compat={"allowEmptySignature": allowed})
    server.script(blocks(thinking("hmm", ""), LS))
    server.otherwise = "done"
    await run(ANTHROPIC)
    assert len(parts(server.requests[1], "thinking")) == allowed
    if allowed:
        server._refusals.clear()  # the strict server is Anthropic's own


async def test_a43_thinking_from_before_a_compaction_is_stripped(server, settings):
    settings(compaction={"keepRecentTokens": 100})
    server.script("old " * 2000, Reply("kept", thinking="early"), "The notes.", THINKS, "done")
    async with dexter.open_session(OPTIONS) as session:
        await session.prompt("one")
        await session.prompt("two")
        assert await session.compact()
        await session.prompt("three")
    assert b"kept" in server.requests[-1].body
    assert [part["thinking"] for part in parts(server.requests[-1], "thinking")] == ["hmm"]


@pytest.mark.parametrize("change", [{"system_prompt": "Be brief."}, {"tools": ["read"]}])
async def test_a43_thinking_from_under_another_preamble_is_stripped(server, change):
    server.script(Reply("one", thinking="hmm"), "two")
    await run(ANTHROPIC)
    await run(continue_latest=True, **change)
    assert not parts(server.requests[-1], "thinking")


@pytest.mark.parametrize(
    "complaint",
    [
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        "prefix_binding_mismatch",
        "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be "
        "modified",
    ],
)
async def test_a44_rejected_thinking_is_dropped_for_good(server, complaint):
    server.script(THINKS, Failure(400, complaint), Reply("done", thinking="new"), "again")
    assert (await run(ANTHROPIC)).answer == "done"
    await run(continue_latest=True)
    thoughts = [[part["thinking"] for part in parts(r, "thinking")] for r in server.requests]
    assert thoughts == [[], ["hmm"], [], ["new"]]


async def test_a44_the_repair_is_tried_once(server):
    server.script(THINKS)
    server.otherwise = Failure(400, "Invalid signature in thinking block")
    assert ((await run(ANTHROPIC)).status, len(server.requests)) == ("failed", 3)


async def test_a44_thinking_stays_off_until_a_loop_begun_without_it_ends(server):
    missing = Failure(400, "Expected `thinking` or `redacted_thinking`, but found `text`")
    server.script(Call("switch"), missing, Call("ls"), "done", "next")

    def setup(api):
        async def switch(arguments, context):
            await api.session.set_model(ANTHROPIC)
            return "switched"

        api.register_tool(dexter.Tool("switch", "", {"type": "object"}, switch))

    assert (await run(OPENAI, extensions=[setup])).answer == "done"
    await run(continue_latest=True)
    modes = [request.json["thinking"]["type"] for request in server.requests[1:]]
    assert modes == ["enabled", "disabled", "disabled", "enabled"]


@pytest.mark.parametrize(("level", "effort"), [("minimal", "low"), ("high", "high")])
async def test_a45_newer_models_get_adaptive_thinking(server, agent_dir, level, effort):
    compat, sampling = {"forceAdaptiveThinking": True}, {"temperature": 0.2}
    server.install(agent_dir, reasoning=True, compat=compat, samplingParams=sampling)
    server.script("done")
    await run(ANTHROPIC, thinking=level)
    body = server.requests[0].json
    assert body["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert body["output_config"] == {"effort": effort} and "temperature" not in body


@pytest.mark.parametrize(
    ("max_tokens", "wanted", "budget"),
    [(32_000, 5000, 5000), (32_000, 10, 1024), (4096, 5000, 3072), (2000, 5000, None)],
)
async def test_a45_a_budget_fits_below_the_output_limit(
    server, agent_dir, settings, max_tokens, wanted, budget
):
    server.install(agent_dir, reasoning=True, maxTokens=max_tokens)
    settings(thinkingBudgets={"high": wanted})
    server.script("done")
    await run(ANTHROPIC, thinking="high")
    assert server.requests[0].json["thinking"].get("budget_tokens") == budget


def marked(request):
    """The place of each mark: its message, and its block counted from the end."""
    return [
        (number, place - len(message["content"]))
        for number, message in enumerate(request.json["messages"])
        for place, part in enumerate(message["content"])
        if "cache_control" in part
    ]


async def test_a46_the_system_the_previous_end_and_the_last_block_are_marked(server):
    many = Reply(calls=[Call("ls")] * 25)
    server.script(Call("ls"), many, Call("ls"), "done")
    await run(ANTHROPIC)
    assert list(map(marked, server.requests)) == [
        [(0, -1)],
        [(0, -1), (2, -1)],
        [(2, -1), (4, -1)],
        [(4, -1), (6, -1)],
    ]
    assert all("cache_control" in request.json["system"][-1] for request in server.requests)


@pytest.mark.parametrize(
    ("retention", "marks", "long"), [("none", 0, 0), ("short", 3, 0), ("long", 3, 3)]
)
async def test_a46_cache_retention_sets_every_mark(server, settings, retention, marks, long):
    settings(cacheRetention=retention)
    server.script(Call("ls"), "done")
    await run(ANTHROPIC)
    body = server.requests[1].body
    assert (body.count(b'"cache_control"'), body.count(b'"ttl":"1h"')) == (marks, long)


FIRST = {"input_tokens": 10, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 30}


@pytest.mark.parametrize(
    ("last", "counts"),
    [
        ({}, (10, 200, 30)),
        (FIRST, (10, 200, 30)),
        (dict.fromkeys(FIRST), (10, 200, 30)),
        (dict.fromkeys(FIRST, 0), (10, 200, 30)),
        ({"input_tokens": 15}, (15, 200, 30)),
        ({"input_tokens": 0, "cache_read_input_tokens": 210}, (0, 210, 30)),
    ],
)
async def test_a47_later_counts_overwrite_and_the_prompt_is_their_sum(server, last, counts):
    usages = {
        "first_usage": FIRST | {"output_tokens": 1},
        "last_usage": last | {"output_tokens": 7},
    }
    server.script(blocks(text_block("hi"), **usages))
    usage = (await run(ANTHROPIC)).replies[0].usage
    assert (usage.input, usage.cache_read, usage.cache_write) == counts
    assert (usage.prompt, usage.output, usage.estimated) == (sum(counts), 7, False)


async def test_a48_results_share_one_message_and_precede_the_user_s_words(server):
    server.script(Reply(calls=[Call("ls"), Call("read", {"path": "none"})]), "done")
    await run(ANTHROPIC, limits=dexter.Limits(max_turns=1))
    await run(continue_latest=True)
    last = server.requests[1].json["messages"][-1]["content"]
    assert [(part["type"], part.get("is_error")) for part in last] == [
        ("tool_result", None),
        ("tool_result", True),
        ("text", None),
    ]


@pytest.mark.parametrize(
    ("stop", "status", "answer"),
    [
        ("refusal", "failed", ""),
        ("sensitive", "failed", ""),
        ("pause_turn", "done", "one two"),
        ("max_tokens", "done", "one two"),
        ("brand_new", "done", "one"),
    ],
)
async def test_a48_every_stop_reason_is_handled(server, stop, status, answer):
    server.script(blocks(text_block("one"), stop=stop), " two")
    done = await run(ANTHROPIC)
    assert (done.status, done.answer, done.replies[0].raw_stop_reason) == (status, answer, stop)


async def test_unknown_blocks_and_deltas_are_skipped(server):
    start, *rest = blocks(text_block("hi")).chunks
    unknown = block(5, {"type": "server_tool_use"}, {"type": "input_json_delta"})
    cited = block(6, text_block(""), {"type": "citations_delta"})
    server.script(Raw([start, *unknown, *cited, *rest]))
    assert (await run(ANTHROPIC)).answer == "hi"
