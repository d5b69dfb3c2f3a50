"""Laying a source's offers over a list of ours.

Sources know prices, limits and abilities. How to speak to a model is known only to our lists, so a
model keeps that, and a new one takes it from its predecessor.
"""

import re

import msgspec

from dexter.ai.catalog.sources import PRICE_DECIMALS, Offer
from dexter.ai.model import THINKING_LEVELS, Price
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

_WIRE_FACTS = (
    "api",
    "compat",
    "promptCache",
    "thinkingLevelMap",
    "samplingParams",
    "samplingParamsByThinkingLevel",
)
_SERVES_ONLY = {"google-vertex": "gemini-", "azure-openai-responses": r"gpt-|codex-|o\d"}
"""How the ids begin that a protocol is known to serve, where its cloud also sells other models."""
_FOLLOWS = {"input": "input", "output": "output", "cacheRead": "input", "cacheWrite": "input"}
_THRESHOLD = "inputTokensAbove"
_USUAL_MAX_TOKENS = 16_384
_MAX_NAME_CHARS = 80


def overlaid(rows: list[JsonObject], offers: list[Offer], provider: JsonObject) -> list[JsonObject]:
    """A model that the source does not mention stays as it is, and so does the default."""
    result = {row["id"]: row for row in rows}
    for offer in offers:
        if offer.retired and offer.id != provider.get("defaultModel"):
            result.pop(offer.id, None)
        elif known := result.get(offer.id):
            result[offer.id] = _with_offer(known, offer)
        elif (facts := _wire_facts(offer, rows, provider["api"])) is not None:
            result[offer.id] = _with_offer({"id": offer.id}, offer) | facts
    return in_order(list(result.values()))


def in_order(rows: list[JsonObject]) -> list[JsonObject]:
    """By family, and the newest of each first."""
    newest = sorted(rows, key=lambda row: _version(row["id"]), reverse=True)
    return sorted(newest, key=lambda row: _family(row["id"]))


def cost_of(price: Price) -> JsonObject:
    def written(rates: JsonObject) -> JsonObject:
        return {name: rate for name, rate in rates.items() if rate not in (None, (), [])}

    cost = msgspec.to_builtins(price)
    return written(cost | {"tiers": [written(tier) for tier in cost["tiers"]]})


def _with_offer(row: JsonObject, offer: Offer) -> JsonObject:
    updated = row | {
        "name": one_line(offer.name, _MAX_NAME_CHARS) or row.get("name", offer.id),
        "reasoning": offer.reasoning,
        "input": ["text", "image"] if offer.sees else ["text"],
        "contextWindow": offer.window,
        "maxTokens": offer.max_tokens or row.get("maxTokens", _USUAL_MAX_TOKENS),
    }
    if offer.price:
        updated["cost"] = _completed(cost_of(offer.price), row.get("cost", {}))
    return updated


def tiers_of(cost: JsonObject) -> dict[int, JsonObject]:
    return {tier[_THRESHOLD]: tier for tier in cost.get("tiers", ())}


def _completed(now: JsonObject, before: JsonObject) -> JsonObject:
    """The tiers and cache prices that a source leaves out move in step with those that it gives."""
    if not (before.get("input") and before.get("output")):
        return now

    def scaled(rates: JsonObject) -> JsonObject:
        return rates | {
            name: round(rates[name] * now[base] / before[base], PRICE_DECIMALS)
            for name, base in _FOLLOWS.items()
            if name in rates and now[base] != before[base]
        }

    old = tiers_of(before)
    tiers = [_completed(tier, old.get(above, {})) for above, tier in tiers_of(now).items()]
    tiers = tiers or [scaled(tier) for tier in old.values()]
    return scaled(before) | now | ({"tiers": tiers} if tiers else {})


def _wire_facts(offer: Offer, rows: list[JsonObject], usual_api: str) -> JsonObject | None:
    """For a new model. None if it needs a protocol that no model of this list speaks."""
    peers = [row for row in rows if offer.api in ("", row.get("api", usual_api))]
    if offer.api not in ("", usual_api) and not peers:
        return None
    family, version = _family(offer.id), _version(offer.id)
    older = [row for row in peers if _family(row["id"]) == family and _version(row["id"]) < version]
    if older:
        predecessor = max(older, key=lambda row: _version(row["id"]))
        facts = {name: predecessor[name] for name in _WIRE_FACTS if name in predecessor}
    else:
        api = offer.api or usual_api
        facts = _shared([row for row in peers if row.get("api", usual_api) == api])
    if not re.match(_SERVES_ONLY.get(facts.get("api", usual_api), ""), offer.id):
        return None
    if not offer.reasoning:
        facts.pop("thinkingLevelMap", None)
    elif set(offer.efforts) & set(THINKING_LEVELS):
        words = {level: "none" if level == "off" else level for level in THINKING_LEVELS}
        facts["thinkingLevelMap"] = {k: w if w in offer.efforts else None for k, w in words.items()}
    return facts


def _shared(rows: list[JsonObject]) -> JsonObject:
    """The protocol and `compat` on which all of these agree."""
    first = rows[0] if rows else {}
    facts = {"api": first["api"]} if "api" in first else {}
    compat = {
        name: value
        for name, value in first.get("compat", {}).items()
        if all(row.get("compat", {}).get(name) == value for row in rows)
    }
    return facts | ({"compat": compat} if compat else {})


def _family(model_id: str) -> str:
    return re.split(r"\d", model_id.lower())[0]


def _version(model_id: str) -> tuple[list[int], str]:
    """A longer number is a date or a size."""
    return [int(part) for part in re.findall(r"(?<!\d)\d\d?(?![\dBb])", model_id)], model_id
