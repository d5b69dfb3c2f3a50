"""Markdown as a tree of a few elements, for `parts/markdown.js`. Raw HTML stays text."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from dexter.frontends.web.cleaning import exact, prose

MAX_PARSED_CHARS = 60_000
"""Longer text is shown as it was written."""
_MAX_DEPTH = 24
Tree = list[Any]
"""Strings, and elements as `[tag, attributes, *children]`."""


def tree(text: str) -> Tree:
    """Mask `text` first."""
    if len(text) > MAX_PARSED_CHARS:
        return [["pre", {}, prose(text)]]
    root: Tree = []
    open_nodes = [root]
    for token in _flat(_parser().parse(text)):
        parent = open_nodes[-1]
        if token.nesting < 0:
            open_nodes.pop()
        elif token.nesting == 0:
            parent.append(_leaf(token))
        elif len(open_nodes) < _MAX_DEPTH and (node := _element(token)):
            parent.append(node)
            open_nodes.append(node)
        else:
            open_nodes.append(parent)
    return root


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("js-default")


def _flat(tokens: Iterable[Token]) -> Iterator[Token]:
    for token in tokens:
        yield from (token.children or ()) if token.type == "inline" else (token,)


def _element(token: Token) -> Tree | None:
    """None for one whose children stand by themselves."""
    if token.tag == "a":
        href = str(token.attrs["href"])
        return ["a", {"href": href}] if href.lower().startswith(("http://", "https://")) else None
    attributes = {"start": token.attrs["start"]} if "start" in token.attrs else {}
    if "style" in token.attrs:
        attributes["align"] = str(token.attrs["style"]).removeprefix("text-align:")
    return None if token.hidden else [token.tag, attributes]


def _leaf(token: Token) -> Tree | str:
    match token.type:
        case "fence" | "code_block":
            return ["pre", {}, exact(token.content.removesuffix("\n"))]
        case "code_inline":
            return ["code", {}, exact(token.content)]
        case "softbreak":
            return "\n"
        case "hardbreak" | "hr":
            return [token.tag, {}]
        case "image":
            return f"[image: {prose(token.content)}]" if token.content else "[image]"
        case _:
            return prose(token.content)
