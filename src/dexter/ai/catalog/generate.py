"""A fresh catalog from the three sources, or an error and nothing."""

import asyncio
import statistics
from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct

from dexter.ai import catalog
from dexter.ai.catalog.merge import overlaid
from dexter.ai.catalog.sources import Offers, models_dev, openrouter, vercel
from dexter.ai.catalog.store import Lists, shipped_lists
from dexter.ai.transport import Transport, TransportError
from dexter.system.errors import DexterError
from dexter.system.text import one_line

MAX_SOURCE_BYTES = 32 * 1024 * 1024
DOWNLOAD_SECONDS = 120
_LEAST_SHARE = 0.25
"""Of the models that we list and that a source should know, it must have a price for so many."""
_MOST_PRICE_DRIFT = 3
"""If the typical price changes by more than this factor, the source has changed its unit."""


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
"""A later one beats an earlier one."""


async def generate(urls: Mapping[str, str] = {}) -> Lists:
    transport = Transport()
    try:
        downloads = {
            name: await _download(transport, source, urls.get(name, source.url))
            for name, source in SOURCES.items()
        }
    finally:
        await transport.close()
    return merged(shipped_lists(), downloads)


def merged(known: Lists, downloads: Mapping[str, bytes]) -> Lists:
    providers, lists = catalog.provider_rows(), dict(known)
    closed: dict[str, set[str]] = {}
    for name, source in SOURCES.items():
        offered = _believed(source, downloads[name], known)
        for list_name, offers in offered.items():
            lists[list_name] = overlaid(lists[list_name], offers, providers[list_name])
        if own := source.own_list:
            closed[own] = {providers[own]["defaultModel"], *(offer.id for offer in offered[own])}
    for name, ids in closed.items():
        lists[name] = [row for row in lists[name] if row["id"] in ids]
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


def _believed(source: Source, data: bytes, known: Lists) -> Offers:
    try:
        offered = source.read(data, known)
    except (ValueError, RecursionError) as error:
        raise _refusal(source, f"sent no list of models ({one_line(str(error))})") from error
    before = {
        (name, row["id"]): row["cost"]["output"]
        for name in ([source.own_list] if source.own_list else known)
        for row in known[name]
        if row.get("cost", {}).get("output")
    }
    changes = [
        offer.price.output / before[name, offer.id]
        for name, offers in offered.items()
        for offer in offers
        if offer.price and (name, offer.id) in before
    ]
    if len(changes) < _LEAST_SHARE * len(before):
        raise _refusal(source, f"has prices for only {len(changes)} of {len(before)} known models")
    if not 1 / _MOST_PRICE_DRIFT <= statistics.median(changes) <= _MOST_PRICE_DRIFT:
        raise _refusal(source, "has prices that seem to be in another unit")
    return offered


def _refusal(source: Source, fault: str) -> DexterError:
    return DexterError(f"{source.title} {fault}, so the catalog is unchanged; try again later.")
