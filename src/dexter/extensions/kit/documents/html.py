"""HTML as Markdown, with its tables, links and code. Nothing is fetched."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from bs4.dammit import UnicodeDammit
from bs4.element import PreformattedString
from markdownify import MarkdownConverter

from dexter.extensions.kit.documents import tables
from dexter.extensions.kit.documents.document import Document
from dexter.system.text import backticks

MAX_COLUMN_SPAN = 100
MAX_NESTING = 100
_BLOCKS = [
    *("header", "footer", "aside", "nav", "main", "details", "summary", "address", "center"),
    *("form", "fieldset", "legend", "figure", "hgroup", "dialog", "menu", "search"),
]
"""The converter would run these together with the words around them."""
_UNSEEN = ["head", "script", "style", "template", "svg", "rp"]
_OF_HEAD = {"base", "link", "meta", "noscript", "script", "style", "template", "title"}
_ADDRESSES = {"a": "href", "img": "src", "video": "src", "source": "src"}
_LANGUAGE = re.compile(r"\b(?:language|lang|highlight-source|highlight)-([\w+#-]+)")


def document(data: bytes) -> Document:
    text, encoding = decoded(data)
    return Document(f"an HTML page in {encoding}", lambda _: [markdown(text)])


def decoded(data: bytes) -> tuple[str, str | None]:
    """The text and its encoding. Left to guess, the library takes some UTF-8 for Korean."""
    found = UnicodeDammit(data, user_encodings=["utf-8"], is_html=True)
    return found.unicode_markup or "", found.original_encoding


def markdown(html: str, base_url: str = "", parser: str = "lxml") -> str:
    """Links are made absolute if there is a `base_url`."""
    soup = with_body(BeautifulSoup(html, parser))
    title = soup.head.title.get_text(" ", strip=True) if soup.head and soup.head.title else ""
    for node in [
        *soup(_UNSEEN),
        *(n for n in soup.descendants if isinstance(n, PreformattedString)),
    ]:
        node.extract()
    flatten(soup)
    for tag in soup(_BLOCKS):
        tag.name = "div"
    for tag in soup(list(_ADDRESSES)):
        name = _ADDRESSES[tag.name]
        tag[name] = _address(str(tag.get(name, "")).strip(), base_url)
    converter = _Converter(
        heading_style="atx",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        sub_symbol="<sub>",
        sup_symbol="<sup>",
        wrap=True,  # with no width, so that a paragraph is one line
        wrap_width=None,
    )
    text: str = converter.convert_soup(soup).strip()
    return f"# {title}\n\n{text}" if title and text and not soup.h1 else text


def with_body(soup: BeautifulSoup) -> BeautifulSoup:
    """Where `<body>` is left out, lxml does not let `<main>` or its like end the head."""
    head = soup.head
    if head and (strays := head(lambda tag: tag.name not in _OF_HEAD, recursive=False)):
        if not (body := soup.body):
            head.insert_after(body := soup.new_tag("body"))
        body.insert(0, *strays)
    return soup


def flatten(soup: BeautifulSoup) -> None:
    """Tags that are never closed nest deeper than the converter can follow. Their words stay."""
    level: list[Tag] = [soup]
    for _ in range(MAX_NESTING):
        level = [child for tag in level for child in tag.children if isinstance(child, Tag)]
    for top in level:
        top.string = top.get_text(" ")


def _address(given: str, base_url: str) -> str:
    if given and not given.lower().startswith(("data:", "javascript:")):
        with suppress(ValueError):
            return urljoin(base_url, given).replace(" ", "%20")
    return ""


class _Converter(MarkdownConverter):
    def process_tag(self, node: Tag, parent_tags: set[str] | None = None) -> str:
        if node.name == "table":
            return f"\n\n{self._table(node)}\n\n"
        if node.name == "math":  # its text alone would make 12 of a half
            tex = node.find("annotation", encoding="application/x-tex")
            source = node.get("alttext") or (tex and tex.get_text())
            return f"${source}$" if source else " ".join(str(node).split())
        return super().process_tag(node, parent_tags)  # type: ignore[misc,no-any-return]

    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if not text.strip():
            return ""
        near = [el.code, el, el.parent, el.parent and el.parent.parent]
        named = _LANGUAGE.search(" ".join(str(tag.get("class", "")) for tag in near if tag))
        fence = backticks(text)
        code = text.strip("\r\n").replace("\r\n", "\n")
        return f"\n\n{fence}{named[1] if named else ''}\n{code}\n{fence}\n\n"

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"{text} "

    convert_th = convert_td

    def convert_button(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"[{text.strip()}]" if text.strip() and "pre" not in parent_tags else text

    convert_option = convert_textarea = convert_button

    def convert_rt(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"({text})"

    def convert_tr(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"{text}\n"

    def _table(self, node: Tag) -> str:
        rows = [row for row in node("tr") if row.find_parent("table") is node]
        cells = [[c for c in row(["td", "th"]) if c.find_parent("tr") is row] for row in rows]
        caption = node.find("caption", recursive=False)
        blocks = [self._content(caption)] if caption else []
        if not rows:
            return self._content(node)
        if sum(map(len, cells)) == 1 or (node.find(["table", "pre", "h1"]) and not node.th):
            blocks += [self._content(cell) for row in cells for cell in row]  # it only lays out
        else:
            blocks.append(tables.table(self._spread(cells)))
        return "\n\n".join(filter(None, blocks))

    def _spread(self, cells: list[list[Tag]]) -> list[list[str]]:
        rows: list[dict[int, str]] = [{} for _ in cells]
        for top, row in enumerate(cells):
            left = 0
            for cell in row:
                while left in rows[top]:
                    left += 1
                for covered in rows[top : top + _span(cell, "rowspan", len(rows))]:
                    mark = tables.FROM_LEFT if covered is rows[top] else tables.FROM_ABOVE
                    across = range(left, left + _span(cell, "colspan", MAX_COLUMN_SPAN))
                    covered.update(dict.fromkeys(across, mark))
                rows[top][left] = self._content(cell)
        return [[row.get(at, "") for at in range(max(row) + 1)] for row in rows if row]

    def _content(self, tag: Tag) -> str:
        """As blocks. The library would run the lines of a cell together."""
        name, tag.name = tag.name, "div"
        text = self.process_tag(tag).strip()
        tag.name = name
        return text


def _span(cell: Tag, name: str, most: int) -> int:
    digits = re.match(r"\s*([0-9]{1,6})", str(cell.get(name, "")))
    return min(max(int(digits[1]), 1), most) if digits else 1
