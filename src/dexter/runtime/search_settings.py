"""The part of settings.json that names the service behind `web_search`."""

from typing import Literal

from msgspec import Struct


class SearchSettings(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    service: Literal["brave", "searxng", "tavily"] | None = None
    """The service that `web_search` asks."""
    base_url: str = ""
    """The service's address. SearXNG needs it, and the others have their own."""
    api_key: str = ""
    """The service's key: a literal, a `$VARIABLE` or a `!command`."""
