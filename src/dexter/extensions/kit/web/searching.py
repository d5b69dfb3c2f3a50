"""`web_search`."""

import html
import re
from urllib.parse import urlencode

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.tool import ToolContext, ToolError
from dexter.ai.credentials import Credentials
from dexter.extensions.kit import addresses
from dexter.extensions.kit.quoting import portion, quoted
from dexter.extensions.kit.web import Search, sending, services
from dexter.extensions.kit.web.client import Client
from dexter.extensions.kit.web.reading import status_of
from dexter.extensions.kit.web.sending import Reply, Request
from dexter.extensions.kit.web.services import Service
from dexter.runtime.feature_settings import SearchSettings
from dexter.system.errors import InputError
from dexter.system.text import one_line, well_formed

MAX_ANSWER_BYTES = 2 * 1024**2
SNIPPET_CHARS = 600
_URL_CHARS = 2000
_DATE_CHARS = len("2000-01-01")
_HIGHLIGHT = re.compile("</?strong>")
_KEY = re.compile("[ -~]*")
_CHECK_KEY = "The user should check webSearch.apiKey."
_ADVICE = {
    **dict.fromkeys(range(300, 400), "No redirect is followed; the user should correct baseUrl."),
    401: _CHECK_KEY,
    403: _CHECK_KEY,
    404: "The user should check webSearch.baseUrl.",
    429: "Wait before the next search.",
}


class _Hit(Struct, frozen=True):
    """Each service fills one of the two snippets, and one of the dates at most."""

    url: str | None = None
    title: str | None = None
    content: str | None = None
    description: str | None = None
    page_age: str | None = None
    published: str | None = msgspec.field(default=None, name="publishedDate")


class _Answer(Struct, frozen=True):
    results: list[_Hit] | None = None
    web: "_Answer | None" = None
    type: str | None = None
    """All that marks an answer of Brave's that found nothing."""
    unresponsive_engines: list[list[str | None]] = []


async def search(
    args: Search,
    context: ToolContext,
    client: Client,
    settings: SearchSettings,
    credentials: Credentials,
) -> str:
    if lack := services.lacking(settings):
        raise ToolError(f"Not run, and only the user should set it up. {lack}")
    if not args.query.strip():
        raise ToolError("The query is empty.")
    service = services.chosen(settings)
    try:
        key = await credentials.search_key(settings.api_key)
    except InputError as error:
        raise ToolError(f"Not run, and only the user should set it up. {error}") from None
    if not _KEY.fullmatch(key):
        raise ToolError(f"Not run: the key holds a line break or an odd character. {_CHECK_KEY}")
    addresses.require_no_secret(client.mask, args.query)
    reply = await sending.send(await _request(args, client, service, settings.base_url, key))
    source = f"{service.name} at {reply.address.origin}, asked {reply.time}"
    if not reply.ok:
        advice = (_ADVICE | service.advice).get(reply.status, "")
        said = one_line(client.mask(reply.body.decode(errors="replace")), SNIPPET_CHARS)
        raise ToolError(f"The search failed: {status_of(reply)}. {advice}\n{quoted(source, said)}")
    answer = _decoded(reply, service, client)
    hits = [hit for hit in (answer.web or answer).results or () if hit.url]
    entries = [_entry(n, hit, service) for n, hit in enumerate(hits[: args.max_results], 1)]
    failed = ", ".join(": ".join(filter(None, one)) for one in answer.unresponsive_engines)
    entries += [f"Engines that failed: {one_line(failed)}"] * bool(failed)
    part, end = portion("\n\n".join(entries), 0, context.max_bytes)
    rest = "Read one with web_fetch." if hits else "Nothing was found."
    if end:
        rest += " The others do not fit; search with no other call beside it."
    elif len(hits) > args.max_results:
        rest += f" There are {len(hits)}; raise max_results for more."
    return quoted(source, part, rest)


async def _request(
    args: Search, client: Client, service: Service, base_url: str, key: str
) -> Request:
    fields: dict[str, object] = {service.query_field: well_formed(args.query), **service.fixed}
    if service.count_field:
        fields[service.count_field] = args.max_results
    url = addresses.parse(base_url or service.base_url).url.rstrip("/").removesuffix(service.path)
    url, headers, body = url + service.path, {"Accept": "application/json"}, None
    if service.posts:
        headers["Content-Type"], body = "application/json", msgspec.json.encode(fields)
    else:
        url += f"?{urlencode(fields)}"
    if key:
        headers[service.key_header] = service.key_prefix + key
    request = await client.request(addresses.parse(url))
    return replace(request, headers=headers, body=body, max_bytes=MAX_ANSWER_BYTES)


def _decoded(reply: Reply, service: Service, client: Client) -> _Answer:
    try:
        answer = msgspec.json.decode(client.mask(reply.body.decode(errors="replace")), type=_Answer)
    except (msgspec.DecodeError, RecursionError):
        answer = _Answer()
    if answer.results is None and not answer.web and answer.type != "search":
        raise ToolError(
            f"{reply.address.origin} does not answer as {service.name} does. The user should "
            "check webSearch.service and webSearch.baseUrl."
        )
    return answer


def _entry(number: int, hit: _Hit, service: Service) -> str:
    title, snippet = hit.title or "", hit.content or hit.description or ""
    if service.html_snippets:
        title, snippet = (html.unescape(_HIGHLIGHT.sub("", text)) for text in (title, snippet))
    date = one_line((hit.page_age or hit.published or "")[:_DATE_CHARS])
    lines = [
        f"{number}. {one_line(title)}" + f" ({date})" * bool(date),
        one_line(hit.url or "", _URL_CHARS),
        one_line(snippet, SNIPPET_CHARS),
    ]
    return "\n".join(filter(None, lines))
