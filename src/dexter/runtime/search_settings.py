"""The part of settings.json that names the service behind `web_search`."""

from typing import Literal

from msgspec import Struct


class SearchSettings(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    service: Literal["brave", "searxng", "tavily"] | None = None
    base_url: str = ""
    api_key: str = ""
    """A literal, a `$VARIABLE` or a `!command`. `Credentials` guards it like a provider's."""
