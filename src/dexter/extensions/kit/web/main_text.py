"""A page's own content, without the menus around it, and its links.

Only what the markup itself calls navigation is left out. Judging by the look of the text loses
indexes, signatures and examples, which are what a programmer came for.
"""

import re
from contextlib import suppress
from urllib.parse import unquote

from bs4 import BeautifulSoup, Tag

from dexter.agent.tool import ToolError
from dexter.extensions.kit import addresses
from dexter.extensions.kit.addresses import Address
from dexter.extensions.kit.documents.html import flatten, markdown, with_body
from dexter.extensions.kit.web.conversion import Content, Job

MAX_LINKS = 2000
LITTLE_CHARS = 200
"""With less than this, the markup is not believed about what the main text is."""
_MENU_TAGS = {"nav", "dialog"}
_EDGE_TAGS = {"header", "footer", "aside"}
_MENU_ROLES = {"navigation", "banner", "contentinfo", "search", "dialog", "alertdialog"}
_MENU_NAMES = re.compile(
    r"(site-|page-|top-?|sphinx)?(nav(bar|igation|header|footer)?|sidebar|footer|breadcrumbs?)"
    r"|cookie-(banner|consent|notice)"
)
_PERMALINKS = {"¶", "#", "§", "🔗", "\u200b", "\uf0c1"}
_REFRESH = re.compile(r"""\s*+[0-9.]++\s*+[;,]\s*+(?:url\s*+=\s*+)?["']?([^"']++)""", re.IGNORECASE)
_MARK = "\ufdd0"  # a noncharacter, which no page has a use for


def extract(job: Job) -> Content:
    soup = with_body(BeautifulSoup(job.body, "lxml", from_encoding=job.charset))
    address = job.address
    declared = soup.find("base", href=True)
    base = (declared and _linked(str(declared["href"]), address)) or address
    scripted = bool(soup.script)
    for tag in soup(["script", "style", "template"]):
        tag.extract()
    flatten(soup)
    _show_forwarding(soup)
    every = [str(link["href"]) for link in soup("a", href=True)]
    for link in soup("a", href=True):
        del link["title"]
        if "#" in link["href"] and link.get_text(strip=True) in _PERMALINKS:
            link.clear()
    if not job.whole:
        _keep_main(soup)
    hrefs = dict.fromkeys([*(str(link["href"]) for link in soup("a", href=True)), *every])
    pages = list(dict.fromkeys(href.partition("#")[0] for href in hrefs))[:MAX_LINKS]
    links = tuple(found for href in pages if (found := _linked(href, base)))
    bare = _length(soup.body) - sum(map(_length, soup("noscript"))) < LITTLE_CHARS // 4
    _mark(soup, unquote(address.fragment[1:]))
    text = markdown(str(soup), base.url)
    start = text.rfind("\n", 0, max(text.find(_MARK), 0)) + 1
    return Content(text.replace(_MARK, ""), links, start, scripted and bare)


def _keep_main(soup: BeautifulSoup) -> None:
    if not (body := soup.body):
        return
    mains = body(lambda tag: tag.name == "main" or tag.get("role") == "main")
    main = max(mains, key=_length, default=body)
    main = main if _length(main) >= LITTLE_CHARS else body
    menus = _menus(main, edges=main is body)
    if _length(main) - sum(map(_length, menus)) >= LITTLE_CHARS:
        for menu in menus:
            menu.extract()
    if main is not body:
        main.extract()
        body.clear()
        body.append(main)


def _menus(root: Tag, edges: bool) -> list[Tag]:
    """Inside the main text, an article or a section, a header or an aside belongs to that."""
    found, waiting = [], [(root, edges)]
    while waiting:
        parent, edges = waiting.pop()
        for tag in (child for child in parent.children if isinstance(child, Tag)):
            names = [tag.get("id"), *tag.get_attribute_list("class")]
            named = tag.name in ("div", "ul") and any(_MENU_NAMES.fullmatch(str(n)) for n in names)
            marked = tag.name in _MENU_TAGS or tag.get("role") in _MENU_ROLES
            if (marked or (edges and (named or tag.name in _EDGE_TAGS))) and not _is_content(tag):
                found.append(tag)
            else:
                waiting.append((tag, edges and tag.name not in ("article", "section")))
    return found


def _is_content(tag: Tag) -> bool:
    return bool(tag.find(["h1", "pre", "main", "article"])) or "footnote" in str(tag.get("class"))


def _length(tag: Tag | None) -> int:
    return sum(map(len, tag.stripped_strings)) if tag else 0


def _show_forwarding(soup: BeautifulSoup) -> None:
    meta = soup.find("meta", {"http-equiv": re.compile("refresh", re.IGNORECASE)})
    if meta and (found := _REFRESH.match(str(meta.get("content")))):
        link = soup.new_tag("a", href=found[1], string="This page forwards to another.")
        (soup.body or soup).insert(0, link)


def _mark(soup: BeautifulSoup, name: str) -> None:
    """At the end of the first words from the anchor on, where it changes no Markdown."""
    anchor = name and (soup.find(id=name) or soup.find("a", {"name": name}))
    if anchor and (words := anchor.find_next(string=re.compile(r"\w"))):
        words.replace_with(type(words)(re.sub(r"(?<=\w)", _MARK, words, count=1)))


def _linked(href: str, base: Address) -> Address | None:
    with suppress(ToolError):
        return addresses.parse(href, base)
    return None
