"""The search services, and whether one is set up."""

from msgspec import Struct

from dexter.agent.tool import ToolError
from dexter.extensions.kit import addresses
from dexter.runtime.feature_settings import SearchSettings
from dexter.system.paths import Place


class Service(Struct, frozen=True, kw_only=True):
    name: str
    base_url: str = ""
    """Empty for one that the user hosts, which needs no key."""
    path: str
    posts: bool = False
    key_header: str = "Authorization"
    key_prefix: str = "Bearer "
    query_field: str
    count_field: str = ""
    fixed: dict[str, str] = {}
    html_snippets: bool = False
    advice: dict[int, str] = {}
    """What a status means here."""


SERVICES = {
    "brave": Service(
        name="Brave Search",
        base_url="https://api.search.brave.com",
        path="/res/v1/web/search",
        key_header="X-Subscription-Token",
        key_prefix="",
        query_field="q",
        count_field="count",
        fixed={"result_filter": "web", "text_decorations": "false"},
        html_snippets=True,
    ),
    "searxng": Service(
        name="SearXNG",
        path="/search",
        query_field="q",
        fixed={"format": "json"},
        advice={403: "The user must list `json` under `search.formats` in its settings.yml."},
    ),
    "tavily": Service(
        name="Tavily",
        base_url="https://api.tavily.com",
        path="/search",
        posts=True,
        query_field="query",
        count_field="max_results",
    ),
}


def chosen(settings: SearchSettings) -> Service:
    return SERVICES[settings.service or ""]


def lacking(settings: SearchSettings) -> str:
    """What the user has yet to do, if anything."""
    where = Place.SETTINGS.path
    if not settings.service:
        return (
            f'Name a service in {where}: "webSearch": {{"service": "brave", "apiKey": '
            '"$BRAVE_API_KEY"}, the same with "tavily", or {"service": "searxng", "baseUrl": URL}.'
        )
    service = chosen(settings)
    if service.base_url and not settings.api_key:
        return f"{service.name} needs a key; set webSearch.apiKey in {where}."
    try:
        base = addresses.parse(settings.base_url or service.base_url)
    except ToolError:
        return f"{service.name} needs an http or https URL as webSearch.baseUrl in {where}."
    if base.has_user or base.fragment or "?" in base.target:
        return f"Take the user name, query or fragment out of webSearch.baseUrl in {where}."
    return ""
