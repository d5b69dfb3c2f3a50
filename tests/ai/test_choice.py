import copy
import json
from unittest.mock import Mock

import pytest

import dexter
from dexter.ai import catalog
from dexter.system.paths import Place
from tests.support import command
from tests.support.wire import HOSTED, provider, redirect_catalog, run, write_providers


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
        ("brain", "own/x1 off"),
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
        ("sonet", "choose anthropic/claude-sonnet-5-5 or "),
        ("antropic", "choose anthropic or "),
        ("openrouter/k2.7:low", "choose openrouter/moonshotai/kimi-k2.7-code"),
        ("anthropic/fable-5-2", "choose anthropic/claude-fable-5-2"),
        ("typesafe", "There is no model 'typesafe'"),
        ("typesafe/jev", "choose openrouter/typesafe/"),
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
    assert await chosen("sonnet-5.5") == "openrouter/anthropic/claude-sonnet-5.5 medium"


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


@pytest.mark.parametrize("name", ["own/zed-5.5", "zed-5.5", "zed-5", "zed", "lab/zed-5.5"])
async def test_a_stored_name_never_comes_to_mean_a_longer_one(server, agent_dir, settings, name):
    write_providers(agent_dir, {"own": provider(server, "lab/zed-5.5-pro")})
    settings(defaultModel=name)
    with pytest.raises(dexter.InputError, match=r"no model .*; choose own/lab/zed-5.5-pro"):
        await chosen()


@pytest.mark.parametrize(("name", "local"), [("lark", False), ("lark-5", False), ("own/zed", True)])
async def test_a_short_name_is_a_word_an_end_or_any_part_if_local(server, agent_dir, name, local):
    model = {"id": "zed-lark-5", "contextWindow": 99_000}
    write_providers(agent_dir, {"own": provider(server, model, local=local)})
    assert await chosen(name) == "own/zed-lark-5 off"


async def test_a_provider_s_default_model_beats_its_first(server, agent_dir):
    redirect_catalog(agent_dir, server, {"own": provider(server, "a", "b", defaultModel="b")})
    assert await chosen() == "own/b off"


async def test_without_any_key_the_user_s_own_variable_is_named_too(server, agent_dir):
    row = provider(server, "a", defaultModel="a", apiKey="$MY_KEY")
    redirect_catalog(agent_dir, server, {"own": row})
    with pytest.raises(dexter.InputError, match="set a key such as MY_KEY, "):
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
        ({"api": ""}, "needs an `api`;"),
        ({"baseUrl": ""}, r"needs an http\(s\) `baseUrl`;"),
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
        "broken": provider(server, "m", api="unheard-of"),
        "asked": provider(server, local=True),
    }
    redirect_catalog(agent_dir, server, rows)
    done = command.dexter("--list-models")
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[:2] == [
        "asked/served - $0/$0 ready",
        "deepseek/deepseek-v4-pro 1000k $1.32/$3.96 thinks ready",
    ]
    assert "keyless/m 128k price unknown needs MY_KEY" in lines
    assert len(lines) > 1500 and all("/" in line.split()[0] for line in lines)
    assert not any(line.startswith("openai/gpt-image") for line in lines)
    assert done.returncode == 0 and "broken/m uses the protocol" in done.stderr


def test_the_list_is_filtered_by_every_word_and_a_miss_gets_suggestions():
    lines = command.dexter("--list-models", "AZURE gpt-4.1").stdout.splitlines()
    assert lines and all(line.startswith("azure/gpt-4.1") for line in lines)
    done = command.dexter("--list-models", "gtp-5.2")
    assert (done.returncode, done.stdout) == (2, "") and "try openai/gpt-5.2" in done.stderr


def test_a_mistyped_name_exits_2_with_a_usable_model_first(server, agent_dir):
    redirect_catalog(agent_dir, server, {"groq": {"apiKey": "k"}})
    done = command.dexter("-p", "hi", "--model", "gpt-oos-120b")
    assert (done.returncode, done.stdout, server.requests) == (2, "", [])
    assert "choose groq/openai/gpt-oss-120b or " in done.stderr


@pytest.fixture
def hosted(server, monkeypatch):
    """The catalog's own order, which models.json would replace, at the test's address."""
    rows = catalog.provider_rows()
    for name in HOSTED:
        rows[name] |= {"baseUrl": server.url, "apiUrls": {}}
    monkeypatch.setattr(catalog, "provider_rows", lambda: copy.deepcopy(rows))
    Place.MODELS.path.unlink()


@pytest.mark.parametrize(
    ("keys", "found"),
    [
        ("OPENAI_API_KEY ANTHROPIC_API_KEY ZAI_API_KEY", "zai/glm-5.3 high"),
        ("ANTHROPIC_API_KEY ZAI_CODING_CN_API_KEY", "zai-coding-cn/glm-5.3 high"),
        ("OPENAI_API_KEY ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-5 medium"),
        ("HF_TOKEN OPENROUTER_API_KEY", "openrouter/z-ai/glm-5.3 high"),
    ],
)
async def test_of_several_keys_glm_s_comes_first_and_thinks_hard(hosted, monkeypatch, keys, found):
    for name in keys.split():
        monkeypatch.setenv(name, "k")
    assert await chosen() == found


async def test_a_key_that_other_tools_use_sends_no_code_unasked(hosted, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "k")
    with pytest.raises(dexter.InputError, match="No model is set up"):
        await chosen()
    assert (await chosen("huggingface")).startswith("huggingface/")


@pytest.mark.parametrize("name", [None, "deepseek", "deepseek/deepseek-v4-pro", "deepseek-v4-pro"])
async def test_a_start_reads_only_the_list_that_it_needs(hosted, monkeypatch, name):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "k")
    monkeypatch.setattr(catalog, "list_file", spy := Mock(wraps=catalog.list_file))
    assert (await chosen(name)).startswith("deepseek/deepseek-v4-pro")
    assert {call.args for call in spy.call_args_list} == {("deepseek",)}
