"""`web_fetch`, `web_crawl` and `web_search`: reading the web without a browser."""

from functools import cache
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext, ToolOutput, no_effects
from dexter.extensions.kit import extra
from dexter.extensions.kit.readiness import Readiness
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.settings import Settings

if TYPE_CHECKING:
    from dexter.extensions.kit.web.page_cache import PageCache

MAX_PAGES, MAX_DEPTH = 20, 2
MAX_RESULTS, MAX_QUERY_CHARS = 20, 400
_MODULES = ("bs4", "lxml", "markdownify", "pdfplumber", "protego")
_FETCH = (
    "Fetch a URL from the internet and read it: a web page, article or online documentation as "
    "Markdown with its links, tables and code, or a PDF, JSON, text or an image. It downloads no "
    "file and runs no JavaScript."
)
_CRAWL = (
    "Crawl a website, such as a documentation site: follow a URL's links within that site and "
    "read the start of each page. It obeys robots.txt."
)
_SEARCH = (
    "Search the web with a search engine, to look up current information online. Gives titles, "
    "URLs and snippets."
)

Profile = Literal["chrome", "firefox", "safari"]
_PROFILE = Meta(description="The browser that the request looks like")


class Fetch(Struct, frozen=True):
    url: str
    offset: Annotated[int, Meta(ge=0, description="Where to read on, as a result says")] = 0
    page: Annotated[int, Meta(ge=1, description="The page of a PDF to start at")] = 1
    whole: Annotated[bool, Meta(description="Keep menus, headers and footers")] = False
    profile: Annotated[Profile, _PROFILE] = "chrome"


class Crawl(Struct, frozen=True):
    url: str
    max_pages: Annotated[int, Meta(ge=1, le=MAX_PAGES)] = 10
    depth: Annotated[int, Meta(ge=0, le=MAX_DEPTH, description="Links from the start")] = MAX_DEPTH
    profile: Annotated[Profile, _PROFILE] = "chrome"


class Search(Struct, frozen=True):
    query: Annotated[str, Meta(max_length=MAX_QUERY_CHARS)]
    max_results: Annotated[int, Meta(ge=1, le=MAX_RESULTS)] = 8


def tools(api: ExtensionAPI) -> list[Tool]:
    @cache
    def page_cache() -> "PageCache":
        extra.require(*_MODULES)
        from dexter.extensions.kit.web.page_cache import PageCache

        return PageCache()

    async def fetch(args: Fetch, context: ToolContext) -> ToolOutput:
        kept = page_cache()
        from dexter.extensions.kit.web import client, fetching

        asker = client.for_call(api, "web_fetch", args, context, args.profile)
        return await fetching.fetch(args, context, asker, kept)

    async def crawl(args: Crawl, context: ToolContext) -> ToolOutput:
        kept = page_cache()
        from dexter.extensions.kit.web import client, crawling

        asker = client.for_call(api, "web_crawl", args, context, args.profile)
        return await crawling.crawl(args, context, asker, kept)

    async def search(args: Search, context: ToolContext) -> str:
        from dexter.extensions.kit.web import client, searching

        parts, asker = api.session._parts, client.for_call(api, "web_search", args, context, None)
        settings = parts.setup.settings.web_search
        return await searching.search(args, context, asker, settings, parts.credentials)

    # Each request is permitted as it is made, so that the user is asked once about a site.
    return [
        Tool("web_fetch", _FETCH, Fetch, fetch, read_only=True, effects=no_effects),
        Tool("web_crawl", _CRAWL, Crawl, crawl, read_only=True, effects=no_effects),
        Tool("web_search", _SEARCH, Search, search, read_only=True, effects=no_effects),
    ]


def readiness(settings: Settings) -> list[Readiness]:
    from dexter.extensions.kit.web import services

    how, chosen = extra.missing(*_MODULES), settings.web_search
    lack = services.lacking(chosen)
    return [
        Readiness("web_fetch, web_crawl", not how, how),
        Readiness("web_search", not lack, lack or f"It asks {services.chosen(chosen).name}."),
    ]
