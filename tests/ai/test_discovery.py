import pytest

import dexter
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from tests.support.wire import provider, redirect_catalog, run, write_providers


@pytest.fixture
def local(new_server, settings):
    """A server that no file names."""
    return new_server(otherwise="done")


async def found(name=None):
    providers, transport = Providers({}), Transport()
    models = Models(providers, Credentials(providers), transport)
    try:
        return (await models.named(name))[0] if name else await models.default()
    finally:
        await transport.close()


@pytest.fixture
def ollama(local, monkeypatch):
    """The loaded models and their windows."""
    monkeypatch.setenv("OLLAMA_HOST", local.url.removeprefix("http://"))
    cloud = {"general.architecture": "big", "big.context_length": 200_000}
    shown = {
        "embed:latest": {"capabilities": None},
        "big:cloud": {"capabilities": ["tools"], "remote_host": "far", "model_info": cloud},
        "coder:7b": {"capabilities": ["tools", "vision", "thinking"]},
        "other:latest": {"capabilities": ["tools"]},
    }
    loaded = {}
    local.pages |= {
        "/v1/models": {"data": [{"id": name} for name in shown]},
        "/api/version": {"version": "0.20.0"},
        "/api/show": lambda request: shown[request.json["model"]],
        "/api/generate": lambda request: loaded.update({request.json["model"]: 8192}) or {},
        "/api/ps": lambda _: {
            "models": [{"name": name, "context_length": size} for name, size in loaded.items()]
        },
    }
    return loaded


@pytest.fixture
def llama(local, monkeypatch):
    monkeypatch.setenv("LLAMA_BASE_URL", local.url)
    row = {"id": "a.gguf", "owned_by": "llamacpp", "meta": {"n_ctx_train": 262_144}}
    props = {"default_generation_settings": {"n_ctx": 8192}, "modalities": {"vision": True}}
    local.pages |= {"/v1/models": {"data": [row]}, "/props": props}
    return row


async def test_a35_ollama_gives_a_local_model_with_tools_and_its_loaded_window(ollama, local):
    model = await found()
    assert (str(model), model.context_window) == ("ollama/coder:7b", 8192)
    assert model.reasoning and "image" in model.input
    done = await run()
    assert (done.answer, done.result.usage.cost) == ("done", 0)
    assert "authorization" not in local.requests[0].headers


@pytest.mark.parametrize(("told", "window"), [(32_768, 32_768), (None, 4096), ("big", 4096)])
async def test_a20_ollama_s_loaded_model_comes_first_with_a_safe_window(ollama, told, window):
    ollama["other:latest"] = told
    model = await found()
    assert (model.id, model.context_window, len(ollama)) == ("other:latest", window, 1)


@pytest.mark.parametrize(
    ("name", "id", "window"),
    [
        ("ollama", "coder:7b", 8192),
        ("other", "other:latest", 8192),
        ("ollama/coder:7b:high", "coder:7b", 8192),
        ("big:cloud", "big:cloud", 200_000),
    ],
)
async def test_an_ollama_model_is_found_when_asked_for(ollama, name, id, window):
    model = await found(name)
    assert (model.id, model.context_window) == (id, window)


async def test_a_wrong_name_lists_what_the_server_offers(ollama):
    with pytest.raises(dexter.InputError, match="it offers embed:latest, big:cloud"):
        await found("ollama/none")


async def test_a_key_beats_a_running_server_which_is_then_not_asked(
    ollama, local, agent_dir, monkeypatch
):
    asked = []
    local.pages["/v1/models"] = asked.append
    redirect_catalog(agent_dir, local)
    monkeypatch.setenv("DEEPSEEK_API_KEY", "k")
    assert ((await found()).provider, asked) == ("deepseek", [])


async def test_a35_llama_cpp_gives_its_served_window_never_the_trained_one(llama, local):
    model = await found()
    assert (str(model), model.context_window) == ("llama.cpp/a.gguf", 8192)
    assert "image" in model.input
    del local.pages["/props"]
    assert (await found()).context_window != 262_144
    llama["meta"]["n_ctx"] = 2048
    assert (await found()).context_window == 2048


async def test_in_front_of_several_models_llama_cpp_s_loaded_one_comes_first(llama, local):
    llama["status"] = {"value": "unloaded"}
    local.pages["/v1/models"]["data"].append(llama | {"id": "b", "status": {"value": "loaded"}})
    assert (await found()).id == "b"


async def test_a35_llama_cpp_answers_to_any_configured_name(llama, local, agent_dir):
    write_providers(agent_dir, {"own": provider(local, {"id": "mine"})})
    assert (await found()).context_window == 8192


@pytest.mark.parametrize("field", ["max_model_len", "context_length"])
@pytest.mark.parametrize("models", [(), ({"id": "m"},)])
async def test_a35_vllm_and_its_kind_list_the_window(local, agent_dir, field, models):
    keys = []
    listing = {"data": [{"id": "m", field: 32_768}]}
    local.pages["/v1/models"] = lambda r: keys.append(r.headers["authorization"]) or listing
    write_providers(agent_dir, {"own": provider(local, *models, apiKey="k")})
    assert ((await found()).context_window, keys) == (32_768, ["Bearer k"])


async def test_a35_lm_studio_gives_the_loaded_window(local, agent_dir):
    instance = {"id": "m", "config": {"context_length": 6000}}
    row = {"key": "m", "max_context_length": 262_144, "capabilities": {"vision": True}}
    local.pages["/v1/models"] = {"data": [{"id": "text-embedding"}, {"id": "m"}]}
    local.pages["/api/v1/models"] = {"models": [row | {"loaded_instances": [instance]}]}
    write_providers(agent_dir, {"lmstudio": provider(local, local=True)})
    model = await found()
    assert (model.id, model.context_window, model.input) == ("m", 6000, ("text", "image"))


@pytest.mark.parametrize("place", ["models", "modelOverrides"])
async def test_a35_a_configured_window_wins(llama, local, agent_dir, place):
    size = {"contextWindow": 5000}
    fields = {"models": [{"id": "a.gguf", **size}], "modelOverrides": {"a.gguf": size}}
    write_providers(agent_dir, {"llama.cpp": {place: fields[place]}})
    assert (await found()).context_window == 5000


async def test_an_anthropic_server_lists_its_models_under_v1(local, agent_dir):
    local.pages["/v1/models"] = {"data": [{"id": "m"}]}
    write_providers(agent_dir, {"own": {"api": "anthropic-messages", "baseUrl": local.url}})
    assert (await run()).answer == "done"


@pytest.mark.parametrize("page", [[], "text", {"data": None}, {"data": [1, {"id": 2}]}])
async def test_another_program_on_the_port_is_no_model_server(llama, local, page):
    local.pages["/v1/models"] = page
    with pytest.raises(dexter.InputError, match="No model is set up"):
        await found()


async def test_a_server_without_models_is_told_from_none(llama, local):
    local.pages["/v1/models"] = {"data": []}
    with pytest.raises(dexter.InputError, match="has no model; load one"):
        await found("llama.cpp")


@pytest.mark.parametrize(
    ("value", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":9", "http://127.0.0.1:9/v1"),
        (" box ", "http://box:11434/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("https://box/v1/", "https://box/v1"),
    ],
)
def test_ollama_s_variable_may_leave_parts_out(monkeypatch, value, url):
    monkeypatch.setenv("OLLAMA_HOST", value)
    assert Providers({}).rows["ollama"].base_url == url
