import json

import pytest

import dexter
from tests.support import command
from tests.support.wire import provider, redirect_catalog, run


async def chosen(name=None, **options):
    async with dexter.open_session(dexter.Options(model=name, **options)) as session:
        return f"{session.model} {session.thinking}"


@pytest.fixture
def own(server, agent_dir):
    """Every hosted provider has a key, and `own` comes first."""
    named = {"id": "x1", "name": "Big Brain", "contextWindow": 99_000}
    row = provider(server, "first", "odd:high", "Twin", "twin", "tag:latest", "gpt-4.1", named)
    redirect_catalog(agent_dir, server, {"own": row}, apiKey="k")


@pytest.mark.parametrize(
    ("name", "found"),
    [
        (None, "own/first off"),
        ("anthropic/claude-opus-5", "anthropic/claude-opus-5 medium"),
        ("Anthropic/CLAUDE-OPUS-5:High", "anthropic/claude-opus-5 high"),
        ("gpt-5", "openai/gpt-5 medium"),
        ("gpt-5:off", "openai/gpt-5 minimal"),
        ("gpt-5:max", "openai/gpt-5 high"),
        ("glm-5.3", "zai/glm-5.3 high"),
        ("z-ai/glm-5.3", "openrouter/z-ai/glm-5.3 high"),
        ("kimi:low", "openrouter/moonshotai/kimi-k2.7-code low"),
        ("anthropic/fable", "anthropic/claude-fable-5-2 medium"),
        ("deepseek:max", "deepseek/deepseek-v4-pro max"),
        ("own/", "own/first off"),
        ("odd:high", "own/odd:high off"),
        ("Twin", "own/Twin off"),
        ("own/twin", "own/twin off"),
        ("tag", "own/tag:latest off"),
        ("gpt-4.1", "own/gpt-4.1 off"),
        ("big brain", "own/x1 off"),
    ],
)
async def test_a_name_finds_its_model_and_the_nearest_level(own, name, found):
    assert await chosen(name) == found


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("opus", "matches several models; choose one of anthropic/claude-opus-5-5, "),
        ("openai/gtp-5.2", "choose openai/gpt-5.2"),
        ("anthropic/claude-opus-5.5", "There is no model"),  # though a router has this id
        ("gpt-5:hard", "There is no model 'gpt-5:hard'"),
        ("", "There is no model ''"),
        ("ollama", "No model server answers"),
        ("llama.cpp/x", "No model server answers"),
    ],
)
async def test_a_name_that_settles_nothing_is_refused(own, name, complaint):
    with pytest.raises(dexter.InputError, match=complaint):
        await chosen(name)


async def test_a_provider_with_a_key_settles_a_shared_name(server, agent_dir):
    redirect_catalog(agent_dir, server, {"openrouter": {"apiKey": "k"}})
    assert await chosen("sonnet") == "openrouter/anthropic/claude-sonnet-5.5 medium"


async def test_the_flag_beats_the_session_beats_the_settings(own, server, settings):
    settings(defaultProvider="openai", defaultModel="gpt-5.1", defaultThinkingLevel="low")
    assert await chosen() == "openai/gpt-5.1 low"
    server.script("done")
    await run("gpt-5:low", thinking="high")
    assert await chosen(continue_latest=True) == "openai/gpt-5 high"
    assert await chosen("gpt-5.2", continue_latest=True) == "openai/gpt-5.2 low"


async def test_a_session_never_goes_on_with_a_stand_in(server, agent_dir):
    server.script("done")
    await run()
    server.install(agent_dir, id="model-2")
    with pytest.raises(dexter.InputError, match="scripted/model is not available"):
        await run(continue_latest=True)


async def test_a_provider_s_default_model_beats_its_first(server, agent_dir):
    redirect_catalog(agent_dir, server, {"own": provider(server, "a", "b", defaultModel="b")})
    assert await chosen() == "own/b off"


async def test_without_any_key_the_user_s_own_variable_is_named_too(server, agent_dir):
    row = provider(server, "a", defaultModel="a", apiKey="$MY_KEY")
    redirect_catalog(agent_dir, server, {"own": row})
    with pytest.raises(dexter.InputError, match="set one of MY_KEY, ZAI_API_KEY, ANTHROPIC"):
        await chosen()


async def test_a_file_as_pi_writes_it_is_read(server, agent_dir):
    model = {
        "id": "m",
        "name": "M",
        "reasoning": True,
        "input": ["text", "image"],
        "inputLimits": {"images": {"resize": {"maxWidth": 1568}}},
        "promptCache": {"short": 300},
        "contextWindow": 64000.0,
        "maxTokens": 4000,
        "cost": {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0, "imageOutput": 9},
        "thinkingLevelMap": {"minimal": None, "medium": "high"},
        "headers": {"x-b": "model"},
        "compat": {"supportsStrictMode": True, "supportsStore": True},
    }
    rows = {
        "own": provider(server, model, headers={"x-a": "provider", "x-b": "provider"}),
        "google": {"apiKey": "$GEMINI_API_KEY", "modelOverrides": {"x": {"name": "X"}}},
        "groq": {"baseUrl": server.url},
        "later": provider(server, api="openai-responses"),
    }
    text = json.dumps({"$schema": "models.schema.json", "providers": rows}, indent=2)
    (agent_dir / "models.json").write_text(f"\ufeff// mine\r\n{text[:-2]},\r\n}}")
    server.script("done")
    await run("M:medium")
    (request,) = server.requests
    assert (request.headers["x-a"], request.headers["x-b"]) == ("provider", "model")
    fields = [request.json[name] for name in ("max_tokens", "store", "reasoning_effort")]
    assert fields == [4000, False, "high"]
    with pytest.raises(dexter.InputError, match="There is no model 'missing'"):
        await run("missing")


async def test_the_user_s_fields_beat_the_catalog_s(server, agent_dir):
    overrides = {"glm-5.3": {"maxTokens": 1000, "cost": {"output": 0}}, "unknown": {}}
    row = {"apiKey": "k", "compat": {"zaiToolStream": False}, "modelOverrides": overrides}
    redirect_catalog(agent_dir, server, {"zai": row})
    server.script("done")
    cost = (await run()).replies[0].usage.cost
    assert cost.output == 0 < cost.input
    body = server.requests[0].json
    assert (body["max_tokens"], "tool_stream" in body) == (1000, False)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"api": ""}, "needs an `api`"),
        ({"api": "openai"}, "set `api` to one of openai-completions, "),
        *(({"baseUrl": url}, "baseUrl") for url in ("x/v1", "http://[", "http://", "http://a:b")),
        ({"baseUrl": "http://127.0.0.1:1/\n"}, "baseUrl"),
        ({"models": [{"name": "m"}]}, "has no `id`"),
        ({"models": "m"}, "Expected `array`"),
        ({"modelOverrides": {"m": {"contextWindow": "big"}}}, "contextWindow"),
        ({"modelOverrides": {"m": {"maxTokens": 0}}}, "must be positive"),
        ({"modelOverrides": {"m": {"cost": {"input": "nan", "output": 1}}}}, "price"),
        ({"modelOverrides": {"m": {"cost": {"input": 1, "output": -1}}}}, "price"),
        ({"compat": {"maxTokensField": "limit"}}, "maxTokensField"),
        ({"compat": {"thinkingFormat": "x"}, "modelOverrides": {"m": {"reasoning": True}}}, "zai"),
        ({"catalog": "none"}, "The catalog has no none.json"),
    ],
)
async def test_a_wrong_value_is_named(server, agent_dir, fields, complaint):
    redirect_catalog(agent_dir, server, {"own": provider(server, "m") | fields})
    with pytest.raises(dexter.InputError, match=complaint):
        await run("own/m")


def test_the_list_shows_keys_windows_and_prices_and_passes_a_broken_provider(
    server, agent_dir, monkeypatch
):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "k")
    server.pages["/v1/models"] = {"data": [{"id": "served\x1b[2J"}]}
    rows = {
        "keyless": provider(server, "m", apiKey="$MY_KEY"),
        "broken": provider(server, "m", api="openai-responses"),
        "asked": provider(server, local=True),
    }
    redirect_catalog(agent_dir, server, rows)
    done = command.dexter("--list-models")
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[:3] == [
        "model status window $/M in $/M out",
        "asked/served ready - 0 0",
        "deepseek/deepseek-v4-pro ready 1,000,000 1.32 3.96",
    ]
    assert "keyless/m needs MY_KEY 128,000 unknown unknown" in lines
    assert done.returncode == 0 and "broken/m uses the protocol" in done.stderr


def test_the_list_can_be_filtered():
    assert len(command.dexter("--list-models", "GPT-4.1").stdout.splitlines()) == 3
    done = command.dexter("--list-models", "nothing")
    assert (done.returncode, done.stdout) == (2, "")
