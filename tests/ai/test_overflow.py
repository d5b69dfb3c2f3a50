import json

import pytest

import dexter
from dexter.ai.failures import from_response
from dexter.testing import Call, Failure, Raw, Reply
from tests.support.wire import (
    ANTHROPIC,
    blocks,
    chunk,
    chunks,
    output_limit,
    run,
    text_block,
)

LLAMA_CPP = {"type": "exceed_context_size_error", "message": "no", "n_prompt_tokens": 9000}
SIGNALS = {
    "anthropic": Failure(400, "prompt is too long: 210000 tokens > 200000 maximum"),
    "anthropic-output": Failure(400, "input length exceed context limit: 199000 + 9 > 200000"),
    "openai-code": Failure(400, {"code": "context_length_exceeded", "message": "no"}),
    "openai-text": Failure(400, "Your input exceeds the context window of this model."),
    "vllm": Failure(400, "This model's maximum context length is 131072 tokens."),
    "llama.cpp-type": Failure(400, {**LLAMA_CPP, "n_ctx": 131072}),
    "llama.cpp-text": Failure(400, "the request exceeds the available context size"),
    "llama.cpp-late": Failure(500, "Context size has been exceeded."),
    "lm-studio": Raw(
        [b'{"error": "tokens to keep is greater than the context length"}'], status=400
    ),
    "ollama": Failure(400, "prompt too long; exceeded max context length by 12 tokens"),
    "ollama-cut": Failure(500, "no user query found in messages"),
    "gemini": Raw(
        [
            b'[{"error": {"message": "The input token count (1196265) exceeds the maximum number '
            b'of tokens allowed (1048575)."}}]'
        ],
        status=400,
    ),
    "bedrock": Raw([b'{"message": "Input is too long for requested model."}'], status=400),
    "bedrock-claude": Failure(400, "ValidationException: prompt is too long: 9 tokens"),
    "zai-text": Failure(400, "`Prompt` exceeds max length"),
    "zai-code": Failure(400, {"code": "1261", "message": "超长"}),
    "zai-finish": chunks(finish="model_context_window_exceeded"),
    "zai-usage": Reply("made up", input_tokens=128_001),
    "groq": Failure(400, "Please reduce the length of the messages or completion."),
    "mistral": Failure(400, "Prompt is too large for model with 131072 maximum context length"),
    "xai": Failure(400, "This model's maximum prompt length is 131072 but it has 140000."),
    "kimi": Failure(400, "Your request exceeded model token limit: 262144"),
    "minimax": Failure(400, "invalid params, context window exceeds limit"),
    "copilot": Failure(400, "prompt token count of 140000 exceeds the limit of 128000"),
    "cerebras-400": Raw([], status=400),
    "cerebras-413": Raw([], status=413),
    "too-many-bytes": Failure(413, {"type": "request_too_large", "message": "no"}),
    "in-a-stream": Raw([{"error": {"code": 400, "message": "exceeds the context window"}}]),
    "anthropic-stop": blocks(text_block("cut"), stop="model_context_window_exceeded"),
}
LONG = "An old answer. " * 500


@pytest.mark.parametrize("name", SIGNALS)
async def test_a11_each_overflow_signal_compacts_and_retries(server, agent_dir, settings, name):
    server.install(agent_dir, compat={"acceptsOverflow": True})
    settings(compaction={"keepRecentTokens": 10})
    server.script(LONG, SIGNALS[name])
    server.otherwise = lambda request: "done" if "tools" in request.json else "The notes."
    events = []
    options = dexter.Options(model=ANTHROPIC if name == "anthropic-stop" else None)
    async with dexter.open_session(options, events.append) as session:
        await session.prompt("one")
        assert (await session.prompt("two")).answer == "done"
    assert [event.reason for event in events if event.type == "compaction_end"] == ["overflow"]
    last = server.requests[-1]
    assert b"The notes." in last.body and LONG.encode() not in last.body


@pytest.mark.parametrize(
    "throttled",
    [
        Failure(400, "ThrottlingException: Too many tokens, please wait before trying again."),
        Failure(429, "Rate limit reached on tokens per min; reduce the length of the messages"),
    ],
)
async def test_a11_throttling_that_speaks_of_tokens_is_only_retried(server, throttled):
    server.script(Call("ls"), throttled, "done")
    done = await run()
    assert (done.answer, done.of("compaction_start")) == ("done", [])


async def test_a11_a_first_prompt_that_overflows_fails_with_the_remedy(server):
    server.script(SIGNALS["openai-text"])
    assert (await run()).error.endswith("send less or choose a model with a larger window")


async def test_a22_the_output_limit_is_what_the_window_has_left(server, agent_dir, model):
    server.install(agent_dir, contextWindow=20_000, maxTokens=20_000)
    server.script(Reply(calls=[Call("ls")], input_tokens=12_000), "done")
    await run(model)
    assert 4000 < output_limit(server.requests[1]) < 8000


def vllm(window, answer):
    """A server that counts the output limit, and finds twice the tokens that Dexter guesses."""

    def step(request):
        prompt, output = len(request.body) // 2, output_limit(request)
        if prompt + output <= window:
            return Reply(answer, input_tokens=prompt)
        return Failure(
            400,
            f"This model's maximum context length is {window} tokens. However, you requested "
            f"{prompt + output} tokens ({prompt} in the messages, {output} in the completion).",
        )

    return step


@pytest.mark.parametrize("configured", [8192, 128_000])
async def test_a22_a_rejected_output_limit_is_lowered(server, agent_dir, configured):
    server.install(agent_dir, contextWindow=configured)
    server.otherwise = vllm(8192, "done")
    done = await run()
    assert (done.answer, done.of("compaction_start")) == ("done", [])
    limits = [output_limit(request) for request in server.requests]
    assert 1 < len(limits) <= 3 and limits == sorted(set(limits), reverse=True)


async def test_a22_a_summary_s_output_limit_is_lowered_too(server, agent_dir, settings):
    server.install(agent_dir, contextWindow=16_000)
    settings(compaction={"keepRecentTokens": 10})
    server.script(LONG, "two")
    server.otherwise = vllm(16_000, "The notes.")
    async with dexter.open_session() as session:
        await session.prompt("one")
        await session.prompt("two")
        assert await session.compact()


@pytest.mark.parametrize(("status", "unit"), [(413, "minute"), (429, "min")])
async def test_a22_a_request_above_the_allowance_shrinks_without_a_wait(server, status, unit):
    text = f"Request too large for x on tokens per {unit} (TPM): Limit 6000, Requested 18000"
    server.script(Failure(status, {"code": "rate_limit_exceeded", "message": text}), "done")
    done = await run()
    assert (done.answer, done.of("auto_retry_start")) == ("done", [])
    assert output_limit(server.requests[1]) < 6000


@pytest.mark.parametrize(
    "error",
    [
        {"message": "prompt is too long: 9000 tokens > 8192 maximum"},
        {"message": "maximum context length is 8192 tokens"},
        {"message": "maximum prompt length is 8192"},
        {"message": "greater than the context length (n_keep: 9000 >= n_ctx: 8192)"},
        {"message": "input token count (9000) exceeds the maximum number of tokens allowed (8192)"},
        {"message": "too large for model with 8192 maximum context length"},
        {"message": "prompt token count of 9000 exceeds the limit of 8192"},
        {"message": "exceeded model token limit: 8192"},
        {**LLAMA_CPP, "n_ctx": 8192},
    ],
)
def test_a35_the_window_is_read_from_an_overflow(error):
    assert from_response(400, {}, json.dumps({"error": error}).encode()).window == 8192


def test_a35_an_allowance_for_output_is_no_window():
    error = from_response(413, {}, b"Request too large on output tokens per minute: Limit 2000")
    assert (error.window, error.counts_output) == (None, True)


async def test_a35_a_learned_window_shapes_later_requests(server):
    server.script(Failure(400, {**LLAMA_CPP, "n_ctx": 8192}), "done")
    async with dexter.open_session() as session:
        await session.prompt("one")
        await session.prompt("two")
    assert output_limit(server.requests[0]) > 8192 > output_limit(server.requests[1])


async def test_a20_a_count_far_below_what_was_sent_gives_one_warning(server):
    server.script(Reply(calls=[Call("ls")], input_tokens=4096), Reply("done", input_tokens=4096))
    (notice,) = (await run(prompt="word " * 10_000)).notices
    assert "4096 tokens" in notice and "OLLAMA_CONTEXT_LENGTH" in notice


@pytest.mark.parametrize(("window", "warnings"), [(4096, 1), (10**6, 0)])
async def test_a20_a_cut_that_comes_by_small_steps_is_noticed(server, window, warnings):
    server.otherwise = lambda r: Reply("ok", input_tokens=min(window, len(r.body) // 4))
    events = []
    async with dexter.open_session(None, events.append) as session:
        for _ in range(10):
            await session.prompt("word " * 1000)
    assert len([event for event in events if event.type == "notice"]) == warnings


async def test_a20_a_server_that_drops_old_thinking_is_not_taken_to_cut(server):
    server.otherwise = Reply("ok", thinking="hmm " * 5000, input_tokens=2000)
    events = []
    async with dexter.open_session(None, events.append) as session:
        for _ in range(3):
            await session.prompt("more")
    assert not [event for event in events if event.type == "notice"]


async def test_usage_above_a_guessed_window_is_no_overflow_elsewhere(server):
    server.script(Raw([chunk("stop", content="fine"), {"usage": {"prompt_tokens": 200_000}}]))
    assert (await run()).answer == "fine"
