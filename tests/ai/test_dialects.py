"""What each kind of chat-completions server is sent."""

import pytest

import dexter
from dexter.ai.compat import known_differences
from dexter.testing import Call, Reply
from tests.support.requests import user_texts
from tests.support.wire import (
    ANTHROPIC,
    OPENAI,
    provider,
    redirect_catalog,
    run,
    sent,
    write_providers,
)

THINKS = Reply(calls=[Call("ls")], thinking="hmm")
REASONER = {"id": "m", "reasoning": True, "contextWindow": 128_000}


@pytest.fixture
def hosted(server, agent_dir):
    redirect_catalog(agent_dir, server, apiKey="k")
    server.otherwise = "done"


async def test_a19_deepseek_gets_reasoning_on_every_assistant_message(server, hosted):
    server.script(Reply("foreign", thinking="not yours"), THINKS)
    await run("claude-haiku-4-5")
    await run("deepseek/deepseek-v4-pro", continue_latest=True)
    assert [m["reasoning_content"] for m in sent(server.requests[-1], "assistant")] == ["", "hmm"]


@pytest.mark.parametrize(
    ("name", "compat", "content"),
    [("groq", {}, None), ("own", {"requiresThinkingAsText": True}, "hmm")],
)
async def test_a19_some_servers_get_no_reasoning_field(server, agent_dir, name, compat, content):
    write_providers(agent_dir, {name: provider(server, REASONER, compat=compat, apiKey="k")})
    server.script(THINKS, "done")
    await run()
    (replayed,) = sent(server.requests[1], "assistant")
    assert (replayed["content"], "reasoning_content" in replayed) == (content, False)


async def test_a21_one_system_message_leads_and_reminders_are_the_user_s(server):
    server.script("", "one", "two")
    await run()
    await run(continue_latest=True, append_system_prompt=["Be brief."])
    messages = server.requests[-1].json["messages"]
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "user"]
    assert "Be brief." in messages[0]["content"]
    assert messages[1]["content"].startswith("hello\n\nYour reply was empty")


@pytest.mark.parametrize(("name", "content"), [("own", None), ("ollama", ""), ("llama.cpp", "")])
async def test_a21_local_servers_get_an_empty_string_for_null(server, agent_dir, name, content):
    write_providers(agent_dir, {name: provider(server, "m")})
    server.script(Call("ls"), "done")
    await run()
    assert sent(server.requests[1], "assistant")[0]["content"] == content


async def test_a23_an_unknown_server_gets_the_least(server):
    server.script("done")
    await run()
    body = server.requests[0].json
    assert body.keys() == {"model", "stream", "stream_options", "messages", "tools", "max_tokens"}
    assert body["messages"][0]["role"] == "system"
    assert body["tools"][0]["function"].keys() == {"name", "description", "parameters"}


@pytest.mark.parametrize(
    ("compat", "changed"),
    [
        ({"supportsStore": True}, {"store"}),
        ({"supportsReasoningEffort": False}, {"reasoning_effort"}),
        ({"supportsUsageInStreaming": False}, {"stream_options"}),
        ({"maxTokensField": "max_completion_tokens"}, {"max_tokens", "max_completion_tokens"}),
        ({"promptCacheKeyMode": "enabled"}, {"prompt_cache_key"}),
        ({"openRouterRouting": {"order": ["a"]}}, {"provider"}),
        ({"zaiToolStream": True}, {"tool_stream"}),
        ({"thinkingFormat": "qwen"}, {"enable_thinking"}),
        ({"thinkingFormat": "qwen-chat-template"}, {"chat_template_kwargs"}),
        ({"thinkingFormat": "together"}, {"reasoning"}),
    ],
)
async def test_a23_each_optional_field_has_a_switch(server, agent_dir, compat, changed):
    server.otherwise = "done"
    for fields in ({}, compat):
        server.install(agent_dir, reasoning=True, compat=fields)
        await run()
    assert server.requests[0].json.keys() ^ server.requests[1].json.keys() == changed


async def test_a23_openai_gets_its_own_fields_and_a_stable_cache_key(server, agent_dir):
    row = {"api": "openai-completions", "apiKey": "k", "compat": {"promptCacheKeyMode": "auto"}}
    redirect_catalog(agent_dir, server, {"openai": row})
    server.otherwise = "done"
    await run("gpt-5.2")
    await run(continue_latest=True)
    first, second = (request.json for request in server.requests)
    assert (first["messages"][0]["role"], first["store"]) == ("developer", False)
    assert "max_completion_tokens" in first and "max_tokens" not in first
    assert first["prompt_cache_key"] == second["prompt_cache_key"]


def test_a23_the_host_says_more_than_the_provider_s_name():
    found = known_differences("openai", "https://openrouter.ai/api/v1", "~anthropic/claude")
    assert (found["thinkingFormat"], found["cacheControlFormat"]) == ("openrouter", "anthropic")


@pytest.mark.parametrize("name", [OPENAI, ANTHROPIC])
async def test_a24_a_summary_has_no_tools_and_no_calls(server, settings, name):
    settings(compaction={"keepRecentTokens": 1})
    server.script(Reply("word " * 2000, [Call("ls")]), "one", "two", "The notes.")
    async with dexter.open_session(dexter.Options(model=name)) as session:
        await session.prompt("one")
        await session.prompt("two")
        assert await session.compact()
    summary = server.requests[-1]
    assert "tools" not in summary.json and not sent(summary, "assistant")
    assert "ls" in user_texts(summary)[0]


async def test_a24_an_empty_tool_list_is_left_out(server, model):
    server.script("done")
    await run(model, tools=[])
    assert "tools" not in server.requests[0].json


async def test_a29_glm_keeps_its_thinking(server, hosted):
    server.script(THINKS)
    await run("zai/glm-5.3:high")
    body = server.requests[1].json
    assert body["thinking"] == {"type": "enabled", "clear_thinking": False}
    assert sent(server.requests[1], "assistant")[0]["reasoning_content"] == "hmm"


@pytest.mark.parametrize(("name", "mode"), [("glm-5.3", "enabled"), ("glm-5.2", "disabled")])
async def test_a29_thinking_is_disabled_only_where_it_can_be(server, hosted, name, mode):
    await run(f"zai/{name}:off")
    assert server.requests[0].json["thinking"]["type"] == mode


async def test_a30_after_a_compaction_inside_a_turn_the_user_still_speaks_first(server, settings):
    settings(compaction={"keepRecentTokens": 100})
    server.script(Reply("word " * 2000, [Call("ls")]), "kept", "The notes.", "done")
    async with dexter.open_session() as session:
        await session.prompt("one")
        assert await session.compact()
        await session.prompt("two")
    first, second = server.requests[-1].json["messages"][1:3]
    assert (first["role"], second["content"]) == ("user", "kept")
    assert "The notes." in first["content"]


async def test_a31_mistral_gets_an_assistant_between_a_result_and_the_user(server, agent_dir):
    write_providers(agent_dir, {"mistral": provider(server, "m", apiKey="k")})
    server.script(Call("ls"), "done")
    await run(limits=dexter.Limits(max_turns=1))
    done = await run(continue_latest=True)
    *_, result, bridge, user = server.requests[1].json["messages"]
    assert (result["name"], bridge["role"], user["role"]) == ("ls", "assistant", "user")
    assert bridge["content"] not in done.result.transcript.read_text()


@pytest.mark.parametrize(("name", "marks"), [("anthropic/claude-opus-5.5", 3), ("z-ai/glm-5.3", 0)])
async def test_a32_claude_on_openrouter_gets_cache_marks(server, hosted, name, marks):
    server.script(Call("ls"))
    await run(f"openrouter/{name}")
    assert server.requests[1].body.count(b"cache_control") == marks


@pytest.mark.parametrize(("suffix", "effort"), [("", "medium"), (":high", "high")])
async def test_a32_an_id_may_hold_slashes_and_colons(server, agent_dir, suffix, effort):
    row = {"apiKey": "k", "models": [REASONER | {"id": "qwen/qwen3:free"}]}
    redirect_catalog(agent_dir, server, {"openrouter": row})
    server.script("done")
    await run(f"openrouter/qwen/qwen3:free{suffix}")
    body = server.requests[0].json
    assert (body["model"], body["reasoning"]) == ("qwen/qwen3:free", {"effort": effort})


async def test_under_a_cost_cap_a_router_is_held_to_the_listed_price(server, hosted):
    await run("openrouter/openai/gpt-6.2-sol", limits=dexter.Limits(max_cost=5))
    prices = server.requests[0].json["provider"]["max_price"]
    assert {name: float(price) for name, price in prices.items()} == {"prompt": 4, "completion": 15}


async def test_sampling_follows_the_level_and_cannot_lift_the_output_limit(server, agent_dir):
    server.install(
        agent_dir,
        reasoning=True,
        samplingParams={"temperature": 1, "top_p": 0.9, "max_tokens": 10**6, "n": 5},
        samplingParamsByThinkingLevel={"off": {"temperature": 0.5}},
    )
    server.otherwise = "done"
    await run(thinking="off")
    await run(thinking="high")
    names = ("temperature", "top_p", "max_tokens", "n")
    assert [[request.json.get(name) for name in names] for request in server.requests] == [
        [0.5, 0.9, 16_384, None],
        [1, 0.9, 16_384, None],
    ]
