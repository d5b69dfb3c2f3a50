"""Rebuilds the catalog that ships from two unpacked packages, of which it takes only data.

    python -m scripts.catalog_seed PI_AI/dist/providers/data MODELS_DEV/data.json.gz

pi's lists come first, since they say how to speak to each model. models.dev fills the others.
"""

import gzip
import json
import sys
from pathlib import Path

import msgspec

from dexter.ai import catalog
from dexter.ai.catalog import merge, sources, store
from dexter.ai.catalog.sources import models_dev
from dexter.ai.compat import Compat, known_differences
from dexter.system.jsontext import JsonObject

_PROVIDERS = catalog.provider_rows()
_DEFAULT_COMPAT = msgspec.to_builtins(Compat())
_OUR_COMPAT_NAMES = {"supportsReasoningReplay": "replaysReasoning"}
_CHAT_FIELDS = ("id", "name", "reasoning", "input", "contextWindow", "maxTokens")
_MEDIA_FIELDS = ("provider", "id", "name", "input", "output", "contextWindow", "compat")
_INPUT_LIMITS = {400_000: 272_000, 1_050_000: 922_000}
"""OpenAI's windows count 128,000 tokens that only output can fill."""


def _chat(theirs: JsonObject) -> JsonObject:
    name = theirs["provider"]
    provider, row = _PROVIDERS[name], {field: theirs[field] for field in _CHAT_FIELDS}
    if name == "openrouter" and theirs["api"] != provider["api"]:
        # Only its chat completions can be held to a price under a cost cap.
        theirs = theirs | {"api": provider["api"], "compat": {}}
    if name in ("openai", "openai-codex", "azure"):
        row["contextWindow"] = _INPUT_LIMITS.get(row["contextWindow"], row["contextWindow"])
    tiers = [(tier["inputTokensAbove"], _rates(tier)) for tier in theirs["cost"].get("tiers", ())]
    if price := sources.price(row["id"], _rates(theirs["cost"]), tiers):
        row["cost"] = merge.cost_of(price)
    if theirs["api"] != provider["api"]:
        row["api"] = _served(theirs)
    row |= {name: theirs[name] for name in ("thinkingLevelMap", "promptCache") if name in theirs}
    compat = {_OUR_COMPAT_NAMES.get(k, k): value for k, value in theirs.get("compat", {}).items()}
    if compat.get("thinkingFormat") == "baseten":
        del compat["thinkingFormat"]
        on, off = ({"chat_template_args": {"enable_thinking": on}} for on in (True, False))
        row |= {"samplingParams": on, "samplingParamsByThinkingLevel": {"off": off}}
    usual = _DEFAULT_COMPAT | known_differences(name, provider["baseUrl"], row["id"])
    usual |= provider.get("compat", {})
    if usual["sessionHeader"]:
        usual["sendSessionAffinityHeaders"] = True
    if own := {field: value for field, value in compat.items() if usual.get(field, value) != value}:
        row["compat"] = own
    return row


def _media(theirs: JsonObject) -> JsonObject:
    row = {field: theirs[field] for field in _MEDIA_FIELDS if field in theirs}
    cost = theirs["cost"]
    rates = [rate for rate in cost.values() if isinstance(rate, int | float)]
    known = min(rates) >= 0 and (any(cost.values()) or row["id"].endswith("free"))
    return row | {"api": _served(theirs)} | ({"cost": cost} if known else {})


def with_ours(rows: list[JsonObject], shipped: list[JsonObject]) -> list[JsonObject]:
    """What no source says is edited in the shipped files, and stays: which model is a provider's
    default, and the models of a provider that pi lacks, such as OpenAI's image models."""
    defaults = {(row["provider"], row["id"]) for row in shipped if row.get("default")}
    theirs = {row["provider"] for row in rows}
    rows = rows + [row for row in shipped if row["provider"] not in theirs]
    if gone := defaults - {(row["provider"], row["id"]) for row in rows}:
        sys.exit(f"The default {'/'.join(gone.pop())} is gone; mark another model as `default`.")
    return [r | {"default": True} if (r["provider"], r["id"]) in defaults else r for r in rows]


def _served(theirs: JsonObject) -> str:
    """Its protocol, for which our provider's row must already have the address."""
    provider, api = _PROVIDERS[theirs["provider"]], str(theirs["api"])
    ours = provider.get("apiUrls", {}).get(api, provider["baseUrl"])
    if theirs["baseUrl"].rstrip("/") not in ("", ours):
        sys.exit(f"{theirs['id']} is at {theirs['baseUrl']}; check that, and add it to `apiUrls`.")
    return api


def _rates(cost: JsonObject) -> sources.Rates:
    return cost["input"], cost["output"], cost.get("cacheRead"), cost.get("cacheWrite")


def _correct_levels(lists: store.Lists) -> None:
    """Azure serves OpenAI's models, whose own list is the more exact. Gemini 2.5 Pro must think."""
    lacking: JsonObject = {"gemini-2.5-pro": {"off": None}}
    lacking |= {row["id"]: row.get("thinkingLevelMap", {}) for row in lists["openai"]}
    for row in (*lists["azure"], *lists["google"], *lists["google-vertex"]):
        if levels := lacking.get(row["id"]):
            row["thinkingLevelMap"] = levels | row.get("thinkingLevelMap", {})


def main(pi_data: Path, models_dev_data: Path) -> None:
    theirs = [
        row
        for name in _PROVIDERS
        if (file := pi_data / f"{name}.json").exists()
        for rows in json.loads(file.read_bytes()).values()
        for row in rows.values()
        if not row["id"].endswith(":batch")
    ]
    lists: store.Lists = {row["catalog"]: [] for row in _PROVIDERS.values() if "catalog" in row}
    for row in theirs:
        if row["type"] == "chat":
            lists[row["provider"]].append(_chat(row))
    _correct_levels(lists)
    empty = [name for name, rows in lists.items() if not rows]
    offered = models_dev.read(gzip.decompress(models_dev_data.read_bytes()), empty)
    for name, rows in lists.items():
        lists[name] = merge.overlaid(rows, offered.get(name, []), _PROVIDERS[name])
    files = store.files_of(lists)
    for kind in ("image", "classifier"):
        rows = [_media(row) for row in theirs if row["type"] == kind]
        files[catalog.media_file(kind)] = store.encoded(with_ours(rows, catalog.media_rows(kind)))
    date = json.loads((pi_data / ".manifest.json").read_bytes())["generatedAt"][:10]
    print(store.ship(files, date).revision)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
