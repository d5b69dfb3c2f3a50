"""One module for each source of the catalog, which reads its format as offers.

An offer has no field for an address, a header or a variable, so no download can redirect a key.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from dexter.ai.model import PER_MILLION, Price, Tier

T = TypeVar("T")
# Some protocols put the id into the request's path.
Id = Annotated[str, Meta(pattern=r"^(?!.*\.\.)[A-Za-z0-9@~][A-Za-z0-9_.:/@~+-]*\Z", max_length=200)]
Tokens = Annotated[int, Meta(ge=0, le=10**9)]
PRICE_DECIMALS = 6


class Offer(Struct, frozen=True, kw_only=True):
    """What a source says of one model that calls tools and answers in text."""

    id: str
    name: str
    reasoning: bool
    sees: bool
    window: int
    max_tokens: int
    """0 if the source does not say."""
    price: Price | None
    efforts: tuple[str | None, ...] = ()
    """The words for how hard it thinks. `none` is among them if it need not think."""
    api: str = ""
    """Its protocol, if that is not its provider's usual one."""
    retired: bool = False


Offers = dict[str, list[Offer]]
"""By the name of our list."""
Rates = tuple[float | None, float | None, float | None, float | None]
"""Input, output, cache read and cache write."""


def price(model_id: str, base: Rates, tiers: Iterable[tuple[int, Rates]] = ()) -> Price | None:
    """Sources write 0 for a plan's model, and 0 or -1 for a router. A cost cap would never stop
    such a model, so its price is unknown unless its id says that it is free."""
    fresh, output, read, written = base
    if fresh is None or output is None:
        return None
    if min(fresh, output) <= 0 and not (fresh == output == 0 and model_id.endswith("free")):
        return None
    above = tuple(
        Tier(input_tokens_above=tokens, input=i or fresh, output=o or output, **_cache(r, w))
        for tokens, (i, o, r, w) in tiers
    )
    return Price(input=fresh, output=output, tiers=above, **_cache(read, written))


def _cache(read: float | None, written: float | None) -> dict[str, float]:
    """A cache price of 0 stands for none, and such tokens are billed as other input."""
    return {name: rate for name, rate in (("cache_read", read), ("cache_write", written)) if rate}


def by_the_million(*rates: float | None) -> Rates:
    a, b, c, d = (rate and round(rate / PER_MILLION, PRICE_DECIMALS) for rate in rates)
    return a, b, c, d


def offers_in(
    entries: Iterable[msgspec.Raw], shape: type[T], read: Callable[[T], Offer | None]
) -> Iterator[Offer]:
    """An odd entry is passed over. If many are, too few remain for the source to be believed."""
    for entry in entries:
        with suppress(ValueError):
            offer = read(msgspec.json.decode(entry, type=shape, strict=False))
            if offer and offer.window:
                yield offer


class _Links(Struct):
    next: str | None = None


class _Page(Struct):
    data: list[msgspec.Raw]
    links: _Links | None = None


def whole_page(data: bytes) -> list[msgspec.Raw]:
    page = msgspec.json.decode(data, type=_Page)
    if page.links and page.links.next:
        raise ValueError("it is only the first of several pages")
    return page.data
