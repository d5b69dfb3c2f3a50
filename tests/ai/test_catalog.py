import json
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
import pytest

from dexter.ai import catalog
from dexter.ai.catalog import store
from dexter.ai.choice import Models
from dexter.ai.compat import Compat
from dexter.ai.credentials import Credentials
from dexter.ai.messages import ToolSpec, UserMessage
from dexter.ai.model import THINKING_LEVELS, Model, Price, Tier
from dexter.ai.prompt import Prompt
from dexter.ai.providers import Provider, Providers
from dexter.ai.request import Drafter
from dexter.ai.transport import Transport
from dexter.ai.wire import PROTOCOLS, Tuning, wire_for
from scripts import catalog_seed
from tests.support import vendor_types
from tests.support.wire import HOSTED, redirect_catalog, write_providers

PROVIDERS = catalog.provider_rows()
LISTS = store.shipped_lists()
MODELS = {
    f"{name}/{row['id']}": row for name in HOSTED for row in LISTS[PROVIDERS[name]["catalog"]]
}
DOCS = Path(__file__).parents[2] / "docs"


def field_names(shape):
    return {field.encode_name for field in msgspec.structs.fields(shape)}


def built():
    providers = Providers({})
    return [providers.build(n, row) for n in HOSTED for row in providers.listed(n).values()]


def test_the_shipped_files_are_the_pinned_ones():
    pin = catalog.shipped_pin()
    assert store.pin_of(store.pinned_files(catalog.SHIPPED), pin.date) == pin


def test_the_catalog_is_large_and_mostly_priced():
    priced = [row["cost"] for rows in LISTS.values() for row in rows if "cost" in row]
    assert sum(map(bool, LISTS.values())) >= 42 and len(priced) >= 1500
    assert sum("tiers" in cost for cost in priced) > 100


def test_the_catalog_has_no_misspelt_field_and_its_defaults_exist():
    for name, provider in PROVIDERS.items():
        assert provider.keys() <= field_names(Provider)
        assert (
            not LISTS.get(provider.get("catalog")) or f"{name}/{provider['defaultModel']}" in MODELS
        )
        assert set(provider.get("keyAliases", ())) <= PROVIDERS.keys()
    fields, compat = field_names(Model) - {"headers"}, field_names(Compat)
    for row in MODELS.values():
        assert {"contextWindow", "maxTokens"} <= row.keys() <= fields
        assert row.get("compat", {}).keys() <= compat


def test_only_a_model_that_says_so_is_free():
    for model in built():
        assert not model.cost or min(model.cost.input, model.cost.output) or model.id[-4:] == "free"
    assert "cost" not in MODELS["openrouter/openrouter/auto"]


def test_only_a_provider_s_row_holds_an_address():
    for data in store.pinned_files(catalog.SHIPPED).values():
        assert not re.search(rb"://|baseUrl|headers", data)
    for row in PROVIDERS.values():
        for url in row.get("apiUrls", {}).values():
            assert urlsplit(url)[:2] == ("https", urlsplit(row["baseUrl"]).netloc)


def test_a_protocol_has_its_own_address_until_the_user_moves_the_provider(server, agent_dir):
    assert {(m.api, m.base_url) for m in built() if m.provider == "fireworks"} == {
        ("openai-completions", "https://api.fireworks.ai/inference/v1"),
        ("anthropic-messages", "https://api.fireworks.ai/inference"),
    }
    redirect_catalog(agent_dir, server)
    assert all(model.base_url.startswith(server.url) for model in built())


@pytest.mark.parametrize("kind", ["image", "classifier"])
def test_a_media_model_names_a_known_provider_and_its_protocol(kind):
    rows = catalog.media_rows(kind)
    assert len(rows) > 50 and all(row["provider"] in PROVIDERS and row["api"] for row in rows)


def test_a_new_seed_keeps_the_image_models_and_defaults_that_no_source_has():
    shipped = catalog.media_rows("image")
    theirs = [
        {field: value for field, value in row.items() if field != "default"}
        for row in shipped
        if row["provider"] != "openai"
    ]
    assert catalog_seed.with_ours(theirs, shipped) == shipped


@pytest.mark.parametrize("cache", ["short", pytest.param("long", marks=pytest.mark.long)])
def test_every_model_drafts_a_request_at_every_level(cache):
    """Of bodies that differ only in the model's id, one is checked against the vendor's types."""
    tool = ToolSpec("read", "Read a file.", {"type": "object", "properties": {}})
    prompt = Prompt("Be brief.", (tool,), [UserMessage(content="hi", timestamp=0)])
    bodies = set()
    for model in built():
        for level in set(map(model.supported_level, THINKING_LEVELS)):
            assert not model.reasoning or model.thinking_level_map.get(level, level), model
            tuning = Tuning(level, cache=cache, session_id="s")
            body = Drafter().draft(model, prompt, tuning).body(20_000)
            assert model.id in unquote(wire_for(model).url(model)) + body.decode()
            if model.id.startswith("accounts/fireworks/") and "/inkling-2" in model.id:
                # Anthropic has no such effort, but pi 1.10 lists it for these and sends it too.
                body = body.replace(b'{"effort":"minimal"}', b'{"effort":"low"}')
            bodies.add((model.api, body.replace(f'"{model.id}"'.encode(), b'"m"')))
    assert {api for api, _ in bodies} >= set(PROTOCOLS) - {"ollama-chat"}
    for api, body in bodies:
        vendor_types.validate(api, json.loads(body))


async def test_a_key_is_all_the_set_up_needed(server, agent_dir, monkeypatch):
    redirect_catalog(agent_dir, server)
    providers = Providers({})
    for name in {model.partition("/")[0] for model in MODELS}:
        with monkeypatch.context() as patch:
            patch.setenv(PROVIDERS[name]["env"][0], " the-key\n")
            credentials = Credentials(providers)
            model, _ = await Models(providers, credentials, Transport()).real(name)
            access = await credentials.access(model)
        assert str(model) == f"{name}/{PROVIDERS[name]['defaultModel']}"
        assert {"the-key", "Bearer the-key"} & set(access.headers.values())


def test_the_user_s_protocol_beats_a_model_s_own(agent_dir):
    write_providers(agent_dir, {"opencode": {"api": "openai-completions"}})
    assert {m.api for m in built() if m.provider == "opencode"} == {"openai-completions"}


def test_a29_plan_keys_and_other_keys_have_a_provider_each():
    rows = Providers({}).rows
    assert rows["zai"].base_url.endswith("/api/coding/paas/v4")
    assert rows["zai-api"].base_url.endswith("/api/paas/v4")


def test_no_model_is_asked_for_a_level_that_it_refuses():
    models = {str(model): model for model in built()}
    assert models["google/gemini-2.5-pro"].supported_level("off") == "minimal"
    assert models["azure/gpt-5.2"].supported_level("minimal") == "low"


def test_a39_openai_s_later_models_never_use_its_chat_completions():
    later = [m for m in built() if re.match(r"gpt-(5\.[4-9]|6)", m.id)]
    assert {"openai", "azure"} <= {model.provider for model in later}
    assert "openai-completions" not in {model.api for model in later}


@pytest.mark.parametrize("shape", [Compat, Provider, Model, Price, Tier])
def test_the_docs_name_every_field(shape):
    text = "".join((DOCS / page).read_text() for page in ("models.md", "providers.md"))
    assert not field_names(shape) - {"media"} - set(re.findall(r"`(\w+)`", text))


@pytest.mark.parametrize("media", [[{"type": "image", "id": "m"}], "nonsense"])
def test_media_is_no_field_of_models_json(agent_dir, media):
    write_providers(agent_dir, {"openai": {"media": media}})
    providers = Providers({})
    assert not providers.rows["openai"].media and "openai" in providers.configured
