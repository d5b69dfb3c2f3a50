import re
from pathlib import Path

import msgspec
import pytest

import dexter
from dexter.ai import catalog
from dexter.ai.compat import Compat
from dexter.ai.model import THINKING_LEVELS, Model, Price, Tier
from dexter.ai.providers import Provider, Providers
from dexter.testing import Call, Reply
from tests.support.wire import HOSTED, images, picture, redirect_catalog, run

PROVIDERS = catalog.provider_rows()
MODELS = {
    f"{name}/{row['id']}": row
    for name in HOSTED
    for row in catalog.model_rows(PROVIDERS[name]["catalog"])
}
DOCS = Path(__file__).parents[2] / "docs" / "models.md"


def field_names(shape):
    return {field.encode_name for field in msgspec.structs.fields(shape)}


def test_the_tests_redirect_every_hosted_provider():
    assert set(HOSTED) == {name for name, row in PROVIDERS.items() if not row.get("local")}


@pytest.mark.parametrize("name", MODELS)
async def test_every_model_makes_a_valid_request_at_every_level(server, agent_dir, project, name):
    """The `server` fixture checks each body against the vendor's types."""
    row = MODELS[name]
    redirect_catalog(agent_dir, server, apiKey="k")
    (project / "a.png").write_bytes(picture())
    server.script(Reply(calls=[Call("read", {"path": "a.png"})], thinking="hmm"))
    server.otherwise = "done"
    async with dexter.open_session(dexter.Options(model=name, tools=["read"])) as session:
        for level in THINKING_LEVELS:
            await session.set_model(name, level)
            assert (await session.prompt("go on")).answer == "done"
            assert row.get("thinkingLevelMap", {}).get(session.thinking, "unmapped") is not None
        assert session.usage.cost > 0
    last = server.requests[-1]
    assert (last.json["model"], len(images(last))) == (row["id"], "image" in row["input"])


def test_the_catalog_has_no_misspelt_field_and_its_defaults_exist():
    for name, provider in PROVIDERS.items():
        assert provider.keys() <= field_names(Provider)
        assert provider.get("local") or f"{name}/{provider['defaultModel']}" in MODELS
    for row in MODELS.values():
        assert {"cost", "contextWindow", "maxTokens"} <= row.keys() <= field_names(Model)
        assert row.get("compat", {}).keys() <= field_names(Compat)


def test_a29_plan_keys_and_other_keys_have_a_provider_each():
    rows = Providers({}).rows
    assert rows["zai"].base_url.endswith("/api/coding/paas/v4")
    assert rows["zai-api"].base_url.endswith("/api/paas/v4")


@pytest.mark.parametrize("name", [name for name in HOSTED if name != "zai-api"])
async def test_a_key_is_all_the_set_up_needed(server, agent_dir, monkeypatch, name):
    redirect_catalog(agent_dir, server)
    monkeypatch.setenv(PROVIDERS[name]["env"][0], " the-key\n")
    server.script("done")
    assert (await run()).answer == "done"
    (request,) = server.requests
    assert request.path.startswith(f"/{name}/v1/") and request.path.count("v1") == 1
    assert request.json["model"] == PROVIDERS[name]["defaultModel"]
    assert request.headers.get("x-api-key", request.headers.get("authorization")) == (
        "the-key" if name == "anthropic" else "Bearer the-key"
    )


@pytest.mark.parametrize("shape", [Compat, Provider, Model, Price, Tier])
def test_the_docs_name_every_field(shape):
    assert not field_names(shape) - set(re.findall(r"`(\w+)`", DOCS.read_text()))
