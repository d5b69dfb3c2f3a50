"""A fresh catalog from the three sources, or an error and nothing."""

import asyncio
import statistics
from collections.abc import Callable, Iterable, Mapping
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from dexter.ai import catalog
from dexter.ai.catalog.merge import cost_of, overlaid, tiers_of
from dexter.ai.catalog.sources import Offer, Offers, models_dev, openrouter, vercel
from dexter.ai.catalog.store import Lists, shipped_lists
from dexter.ai.model import Price
from dexter.ai.transport import Transport, TransportError
from dexter.system.errors import DexterError
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

MAX_SOURCE_BYTES = 32 * 1024 * 1024
DOWNLOAD_SECONDS = 120
_LEAST_SHARE = 0.25
"""Of the models that we list and that a source should know, it must have a price for so many."""
_MOST_SOURCE_DRIFT = 3
"""If the typical price changes by more than this factor, the source has changed its unit."""
_MOST_DRIFT = 10
"""The same for one list or one model, whose prices a vendor may well cut to a quarter."""
_LEAST_PRICE = 0.001
"""Dollars for a million tokens. Anything less is the price of one token, or of a thousand."""


class Source(Struct, frozen=True):
    title: str
    url: str
    read: Callable[[bytes, Iterable[str]], Offers]
    own_list: str = ""
    """The list of the provider that it speaks for. What it leaves out of that is gone."""


SOURCES = {
    "openrouter": Source("OpenRouter", openrouter.URL, openrouter.read, "openrouter"),
    "vercel": Source("The Vercel AI Gateway", vercel.URL, vercel.read, "vercel-ai-gateway"),
    "models-dev": Source("models.dev", models_dev.URL, models_dev.read),
}
"""A gateway alone knows what it bills, so models.dev speaks only for the other lists."""


async def generate(warn: Callable[[str], None], urls: Mapping[str, str] = {}) -> Lists:
    transport = Transport()
    try:
        downloads = {
            name: await _download(transport, source, urls.get(name, source.url))
            for name, source in SOURCES.items()
        }
    finally:
        await transport.close()
    return merged(shipped_lists(), downloads, warn)


def merged(known: Lists, downloads: Mapping[str, bytes], warn: Callable[[str], None]) -> Lists:
    providers, lists = catalog.provider_rows(), dict(known)
    others = known.keys() - {source.own_list for source in SOURCES.values()}
    for name, source in SOURCES.items():
        asked = {n: known[n] for n in ([source.own_list] if source.own_list else sorted(others))}
        for list_name, offers in _checked_offers(source, downloads[name], asked).items():
            before, provider = {row["id"]: row for row in known[list_name]}, providers[list_name]
            offers = [_with_checked_price(list_name, o, before.get(o.id, {}), warn) for o in offers]
            rows = overlaid(known[list_name], offers, provider)
            ids = {provider["defaultModel"], *(offer.id for offer in offers)}
            lists[list_name] = [row for row in rows if row["id"] in ids or not source.own_list]
    return lists


async def _download(transport: Transport, source: Source, url: str) -> bytes:
    try:
        async with asyncio.timeout(DOWNLOAD_SECONDS):
            with transport.request(url, {}) as response:
                data = await response.read(MAX_SOURCE_BYTES + 1)
    except TimeoutError:
        raise _refusal(source, f"took more than {DOWNLOAD_SECONDS} seconds") from None
    except TransportError as error:
        raise _refusal(source, f"could not be read ({error})") from error
    if response.status != 200:
        raise _refusal(source, f"answered with the status {response.status}")
    if len(data) > MAX_SOURCE_BYTES:
        raise _refusal(source, f"sent more than {MAX_SOURCE_BYTES >> 20} MB")
    return data


def _checked_offers(source: Source, data: bytes, known: Lists) -> Offers:
    try:
        offered = source.read(data, known)
    except (ValueError, RecursionError) as error:
        raise _refusal(source, f"sent no list of models ({one_line(str(error))})") from error
    priced = {
        name: {row["id"]: row["cost"] for row in rows if row.get("cost", {}).get("output")}
        for name, rows in known.items()
    }
    pairs = {
        name: [(priced[name][o.id], o.price) for o in offers if o.price and o.id in priced[name]]
        for name, offers in offered.items()
    }
    every, expected = list(chain(*pairs.values())), sum(map(len, priced.values()))
    if len(every) < _LEAST_SHARE * expected:
        raise _refusal(source, f"has prices for only {len(every)} of {expected} known models")
    if _drifts(every, _MOST_SOURCE_DRIFT):
        raise _refusal(source, "has prices that seem to be in another unit")
    for name, some in pairs.items():
        if some and _drifts(some, _MOST_DRIFT):
            raise _refusal(source, f"has prices for {name} that seem to be in another unit")
    return offered


def _drifts(pairs: list[tuple[JsonObject, Price]], most: float) -> bool:
    inputs = statistics.median(now.input / before["input"] for before, now in pairs)
    outputs = statistics.median(now.output / before["output"] for before, now in pairs)
    return not all(1 / most <= change <= most for change in (inputs, outputs))


def _with_checked_price(
    list_name: str, offer: Offer, row: JsonObject, warn: Callable[[str], None]
) -> Offer:
    """Without its price if that is too low to believe, since a cost cap would rest on it."""
    if not offer.price:
        return offer
    before: JsonObject = row.get("cost", {})
    now, old = cost_of(offer.price), tiers_of(before)
    pairs = [(before, now), *((old.get(above, before), t) for above, t in tiers_of(now).items())]
    falls = any(
        new[rate] * _MOST_DRIFT < was.get(rate, 0)
        for was, new in pairs
        for rate in new.keys() & {"input", "output", "cacheRead", "cacheWrite"}
    )
    if not falls and not 0 < min(now["input"], now["output"]) < _LEAST_PRICE:
        return offer
    stays = "its old one stays" if before else "it counts as unknown"
    warn(f"The new price of {list_name}/{offer.id} is too low to believe, so {stays}.")
    return replace(offer, price=None)


def _refusal(source: Source, fault: str) -> DexterError:
    return DexterError(f"{source.title} {fault}, so the catalog is unchanged; try again later.")
