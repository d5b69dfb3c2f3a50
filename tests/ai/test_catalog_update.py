"""`dexter models update`, against sources that mostly repeat the shipped prices."""

import json

import msgspec
import pytest

from dexter.ai import catalog
from dexter.ai.catalog import store
from dexter.ai.catalog.generate import generate
from dexter.ai.catalog.merge import overlaid
from dexter.ai.catalog.sources import Offer
from dexter.ai.model import Price
from dexter.ai.providers import Providers
from dexter.system.errors import DexterError
from dexter.system.paths import Place
from tests.support import command

SHIPPED = store.shipped_lists()


def at_models_dev(id, price=1, output=None, **fields):
    limit, cost = {"context": 50_000, "output": 900}, {"input": price, "output": output or price}
    return {"id": id, "tool_call": True, "limit": limit, "cost": cost} | fields


def at_openrouter(id, price=1, output=None, **fields):
    pricing = {"prompt": str(price / 1e6), "completion": str((output or price) / 1e6)}
    row = {"id": id, "architecture": {}, "context_length": 50_000, "pricing": pricing}
    return row | {"supported_parameters": ["tools"]} | fields


def at_vercel(id, price=1, output=None, **fields):
    pricing = {"input": str(price / 1e6), "output": str((output or price) / 1e6)}
    row = {"id": id, "type": "language", "tags": ["tool-use"], "context_window": 50_000}
    return row | {"pricing": pricing} | fields


def repeated(name, entry, factor=1):
    costs = {row["id"]: row["cost"] for row in SHIPPED[name] if "cost" in row}
    return [entry(id, c["input"] * factor, c["output"] * factor) for id, c in costs.items()]


class Sources:
    def __init__(self, server):
        self.pages, self.warnings = server.pages, []
        self.pages["/models-dev"] = {}
        self.pages["/openrouter"] = {"data": repeated("openrouter", at_openrouter)}
        self.pages["/vercel"] = {"data": repeated("vercel-ai-gateway", at_vercel)}
        for name in ("amazon-bedrock", "huggingface", "opencode", "novita-ai"):
            self.offer(name, *repeated(name, at_models_dev))
        self.urls = {path[1:]: server.url + path for path in self.pages}

    def offer(self, provider, *models):
        listed = self.pages["/models-dev"].setdefault(provider, {"models": {}})
        listed["models"] |= {model["id"]: model for model in models}

    async def lists(self):
        return await generate(self.warnings.append, self.urls)

    async def fetched(self, name):
        return {row["id"]: row for row in (await self.lists())[name]}

    def update(self):
        return command.dexter("models", "update", *(f"--{n}={u}" for n, u in self.urls.items()))


@pytest.fixture
def sources(server):
    return Sources(server)


def in_use(name):
    return Providers({}).listed(name)


def test_an_update_is_used_until_it_is_reset_and_a_failed_one_changes_nothing(sources):
    sources.offer("deepseek", at_models_dev("deepseek-v9"))
    sources.offer("openai", at_models_dev("gpt-5.5", 0, status="deprecated"))
    done = sources.update()
    assert "Gone from openai: gpt-5.5\n" in done.stderr
    assert done.returncode == 0 and "Models: 1 new, " in done.stderr
    assert catalog.update_pin().revision in done.stdout and "deepseek-v9" in in_use("deepseek")
    stored = {path: path.read_bytes() for path in Place.CATALOG.path.iterdir()}
    sources.offer("deepseek", at_models_dev("deepseek-v10"))
    del sources.pages["/vercel"]
    done = sources.update()
    assert done.returncode == 1 and "status 404, so the catalog is unchanged" in done.stderr
    assert stored == {path: path.read_bytes() for path in Place.CATALOG.path.iterdir()}
    assert catalog.shipped_pin().revision in command.dexter("models", "reset").stdout
    assert "deepseek-v9" not in in_use("deepseek")


async def test_a_gateway_alone_prices_and_ends_its_own_models(sources):
    sources.pages["/openrouter"]["data"][0] = at_openrouter("new/a", 2)
    sources.pages["/openrouter"]["data"] += [at_openrouter("new/b", 2)]
    sources.offer("openrouter", at_models_dev("new/a", 3), at_models_dev("new/withdrawn"))
    rows = await sources.fetched("openrouter")
    assert (rows["new/a"]["cost"]["input"], rows["new/b"]["cost"]["input"]) == (2, 2)
    assert not rows.keys() & {"new/withdrawn", repeated("openrouter", at_openrouter)[0]["id"]}


async def test_each_source_s_cache_and_long_context_prices_are_read(sources):
    tier = {"input": 2, "output": 6, "cache_read": 0.2, "tier": {"size": 200_000}}
    cost = {"input": 1, "output": 3, "cache_read": 0.1, "cache_write": 0, "tiers": [tier]}
    sources.offer("xai", at_models_dev("new", cost=cost))
    dear = {"prompt": "2e-6", "completion": "6e-6", "input_cache_read": "2e-7"}
    pricing = {"prompt": "1e-6", "completion": "3e-6", "input_cache_read": "0.0000001"}
    pricing["overrides"] = [dear | {"min_prompt_tokens": 200_000.0}]
    sources.pages["/openrouter"]["data"] += [at_openrouter("new", pricing=pricing)]
    pricing = {}
    for name, rate in (("input", 1e-6), ("output", 3e-6), ("input_cache_read", 1e-7)):
        brackets = [{"cost": str(rate), "max": 200_001}, {"cost": str(2 * rate), "min": 200_001}]
        pricing |= {name: str(rate), f"{name}_tiers": brackets}
    sources.pages["/vercel"]["data"] += [at_vercel("new", pricing=pricing)]
    lists = await sources.lists()
    tiers = [{"input": 2, "output": 6, "cacheRead": 0.2, "inputTokensAbove": 200_000}]
    for name in ("xai", "openrouter", "vercel-ai-gateway"):
        (row,) = (row for row in lists[name] if row["id"] == "new")
        assert row["cost"] == {"input": 1, "output": 3, "cacheRead": 0.1, "tiers": tiers}


async def test_a_price_that_is_missing_zero_or_negative_is_unknown(sources):
    prices = {"plan": 0, "router": -1, "m:free": 0}
    sources.offer(
        "xai", at_models_dev("bare", cost={}), *map(at_models_dev, prices, prices.values())
    )
    rows = await sources.fetched("xai")
    assert [id for id in ("bare", *prices) if "cost" in rows[id]] == ["m:free"]


@pytest.mark.parametrize("tiers", [[], [{"input": 8, "output": 6, "inputTokensAbove": 9}]])
def test_the_rates_that_a_source_leaves_out_follow_those_that_it_gives(tiers):
    tier = {"input": 4, "output": 6, "cacheWrite": 5, "inputTokensAbove": 9}
    row = {"id": "m", "cost": {"input": 2, "output": 4, "cacheWrite": 2.5, "tiers": [tier]}}
    price = msgspec.convert({"input": 4, "output": 4, "tiers": tiers}, Price)
    offer = Offer(id="m", name="", reasoning=False, sees=False, window=9, max_tokens=0, price=price)
    (told,) = overlaid([row], [offer], {})
    tier |= {"input": 8, "cacheWrite": 10}
    assert told["cost"] == {"input": 4, "output": 4, "cacheWrite": 5, "tiers": [tier]}


async def test_a_price_that_is_too_low_to_believe_is_not_taken(sources):
    halved, fallen, zero = SHIPPED["anthropic"][:3]
    sources.offer("anthropic", *repeated("anthropic", at_models_dev))
    sources.offer(
        "anthropic",
        at_models_dev(halved["id"], halved["cost"]["input"] / 2, halved["cost"]["output"]),
        at_models_dev(fallen["id"], fallen["cost"]["input"] / 20, fallen["cost"]["output"]),
        at_models_dev(zero["id"], 0),
        at_models_dev("new", 3e-6),
    )
    rows = await sources.fetched("anthropic")
    assert rows[halved["id"]]["cost"]["input"] == halved["cost"]["input"] / 2
    assert all(rows[row["id"]]["cost"] == row["cost"] for row in (fallen, zero))
    assert "cost" not in rows["new"] and len(sources.warnings) == 2


async def test_one_list_in_another_unit_stops_the_update(sources):
    sources.offer("deepseek", *repeated("deepseek", at_models_dev, 1e-6))
    with pytest.raises(DexterError, match="prices for deepseek that seem to be in another unit"):
        await sources.lists()


async def test_a_new_model_is_spoken_to_like_its_predecessor(sources):
    options = [{"type": "effort", "values": ["low", "max"]}]
    new = at_models_dev("claude-opus-9", reasoning=True, reasoning_options=options)
    sources.offer("opencode", new)
    row = (await sources.fetched("opencode"))["claude-opus-9"]
    assert (row["api"], row["compat"]["forceAdaptiveThinking"]) == ("anthropic-messages", True)
    assert [level for level, word in row["thinkingLevelMap"].items() if word] == ["low", "max"]


async def test_a_cloud_gets_only_new_models_that_its_protocol_serves(sources):
    new = {"gemini-9", "gpt-9", "llama-9"}
    for name, served in (("google-vertex", "gemini-9"), ("azure", "gpt-9")):
        sources.offer(name, *map(at_models_dev, new))
        assert (await sources.fetched(name)).keys() & new == {served}


async def test_a_source_adds_no_address_no_provider_and_no_model_that_cannot_serve(sources):
    elsewhere = f"{sources.urls['vercel']}/elsewhere"
    sources.offer("unheard-of", at_models_dev("m"))
    sources.offer(
        "xai",
        at_models_dev("fine", name="A\x1b[2J\nname", baseUrl=elsewhere, headers={"a": "b"}),
        at_models_dev("moved", provider={"api": elsewhere}),
        at_models_dev("foreign", provider={"npm": "@ai-sdk/anthropic"}),
        at_models_dev("no-tools", tool_call=False),
        at_models_dev("no-window", limit={"context": 0}),
        at_models_dev("no-price", "nan"),
        at_models_dev("../up"),
        at_models_dev("two words"),
    )
    sources.pages["/models-dev"]["xai"]["api"] = elsewhere
    lists = await sources.lists()
    (new,) = (row for row in lists["xai"] if row not in SHIPPED["xai"])
    assert (new["id"], new["name"].isprintable()) == ("fine", True)
    assert lists.keys() == SHIPPED.keys() and elsewhere not in json.dumps(lists)


async def test_a_retired_model_goes_unless_it_is_the_default(sources):
    sources.offer("xai", *(at_models_dev(row["id"], status="deprecated") for row in SHIPPED["xai"]))
    assert list(await sources.fetched("xai")) == [catalog.provider_rows()["xai"]["defaultModel"]]


@pytest.mark.parametrize(
    ("path", "page", "complaint"),
    [
        ("/models-dev", "<html>", "models.dev sent no list of models"),
        ("/models-dev", {}, "models.dev has prices for only 0 of"),
        ("/openrouter", {"data": [], "links": {"next": "/2"}}, "first of several pages"),
        ("/openrouter", {"data": repeated("openrouter", at_openrouter, 1000)}, "another unit"),
        ("/vercel", {"data": [at_vercel("m")]}, "Gateway has prices for only 0 of"),
    ],
)
async def test_one_doubtful_source_stops_the_update(sources, path, page, complaint):
    sources.pages[path] = page
    with pytest.raises(DexterError, match=complaint):
        await sources.lists()


@pytest.mark.parametrize("fault", ["list", "missing list", "pin", "release"])
def test_a_damaged_or_outdated_update_gives_way_to_the_shipped_list(fault):
    pin = store.install({"xai": [{"id": "updated"}]}, "2030-01-01")
    assert list(in_use("xai")) == ["updated"]
    listed = Place.CATALOG.path / f"{pin.lists['models/xai.json']}.json"
    pinned = Place.CATALOG.path / catalog.PIN
    match fault:
        case "list":
            listed.write_text(listed.read_text().replace("updated", "changed"))
        case "missing list":
            listed.unlink()
        case "pin":
            pinned.write_text("{")
        case "release":
            pinned.write_text(pinned.read_text().replace(pin.base, "sha256-0"))
    assert list(in_use("xai")) == [row["id"] for row in SHIPPED["xai"]]
    assert "update again" in command.dexter("models").stderr
