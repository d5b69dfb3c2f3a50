"""A page's accessibility tree as lines, and the refs by which a model names their elements.

A ref stands for an element in its surroundings. It passes to a replacement only if that alone is
like it, and it is withdrawn when one of several like elements is reused for another row.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec import Struct

from dexter.system import jsontext
from dexter.system.text import one_line

HIDDEN = "(hidden)"
_URL_CHARS = 200
_MAX_INDENT = 12
_FIELDS = ("textbox", "searchbox", "combobox", "spinbutton", "slider")
_WORDLESS = (*_FIELDS, "button", "option")
_WRAPPERS = ("generic", "rowgroup")
_STATES = ("checked", "selected", "pressed", "expanded", "disabled", "required", "invalid", "level")


class Node(Struct):
    role: str
    parent: int
    """Its place in the list of nodes, or -1."""
    name: str = ""
    text: str = ""
    url: str = ""
    marks: str = ""
    element: str = ""
    """Playwright's name for it. Its prefix differs for each page and each frame."""
    frame: str = ""
    """The URL of the frame that holds it, unless that is the page itself."""
    shown: bool = True
    ref: str = ""
    likeness: tuple[object, ...] = ()
    """Equal for an element and its replacement."""
    has_twin: bool = False


class Outline:
    """One tab's latest snapshot."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self._numbers, self._url = numbers, ""
        self._nodes: list[Node] = []
        self.reframed = False
        """A frame has loaded anew, and Playwright gives the old names to its new elements."""

    def update(self, tree: Sequence[Any], url: str, passwords: Collection[str] = ()) -> None:
        nodes = _flattened(tree)
        _hide(nodes, passwords)
        _liken(nodes)
        reframed, self.reframed = self.reframed, False
        before = {n.element: n for n in self._nodes if n.ref and not (reframed and n.frame)}
        present = {node.element for node in nodes} & before.keys()
        gone = _sole(self._nodes) if url == self._url else {}
        sole = _sole(nodes)
        for node in nodes:
            if not (node.element and node.shown):
                continue
            if old := before.get(node.element):
                same = old.likeness == node.likeness or not (old.has_twin or node.has_twin)
                node.ref = old.ref * same
            elif node.likeness in sole and (old := gone.get(node.likeness)):
                node.ref = old.ref * (old.element not in present)
            node.ref = node.ref or f"e{next(self._numbers)}"
        self._nodes, self._url = nodes, url

    def element(self, ref: str) -> str | None:
        return next((node.element for node in self._nodes if node.ref == ref), None)

    def lines(self) -> list[str]:
        depths, lines = {-1: 0}, []
        for at, node in enumerate(self._nodes):
            depths[at] = depths[node.parent] + node.shown
            if node.shown:
                lines.append("  " * min(depths[node.parent], _MAX_INDENT) + _line(node))
        return lines


def excerpt(lines: Sequence[str], chosen: Collection[int]) -> list[str]:
    """These lines, below the ones that enclose them."""
    kept, wanted = [], 0
    for at in reversed(range(len(lines))):
        depth = len(lines[at]) - len(lines[at].lstrip())
        if at in chosen or depth < wanted:
            kept.append(lines[at])
            wanted = depth
    return kept[::-1]


def changes(before: Sequence[str], now: Sequence[str]) -> list[str] | None:
    """None if the whole page is shorter, or clearer."""
    left, new = Counter(map(str.lstrip, before)), set()
    for at, line in enumerate(map(str.lstrip, now)):
        if left[line]:
            left[line] -= 1
        else:
            new.add(at)
    refs = set(map(_ref_in, now))
    gone = [line for line in left.elements() if not _ref_in(line) or _ref_in(line) not in refs]
    if not new and not gone:
        return ["Nothing changed."] if list(before) == list(now) else None
    lines = ["New or changed:", *excerpt(now, new)] * bool(new) + ["Gone:", *gone] * bool(gone)
    return lines if len(lines) < len(now) else None


def _ref_in(line: str) -> str:
    return found[1] if (found := re.search(r" \[ref=(e\d+)\]", line)) else ""


def _flattened(tree: Sequence[Any]) -> list[Node]:
    """Parents come before their children."""
    nodes: list[Node] = []
    waiting = [(item, -1, "") for item in reversed(tree)]
    while waiting:
        item, parent, frame = waiting.pop()
        if isinstance(item, str):
            item = {"role": "text", "text": item}
        node = Node(item["role"], parent, item.get("name", ""), item.get("text", ""))
        node.url, node.element, node.frame = item.get("url", ""), item.get("ref", ""), frame
        node.marks = "".join(
            f" [{state}]" if item[state] is True else f" [{state}={item[state]}]"
            for state in _STATES
            if item.get(state)
        )
        if placeholder := item.get("placeholder"):
            node.marks += f" [placeholder={_quoted(placeholder)}]"
        children = item.get("children", ())
        telling = node.name or node.text or node.marks or "cursor" in item or not children
        node.shown = bool(telling) or node.role not in _WRAPPERS
        waiting += [(child, len(nodes), item.get("baseURI", frame)) for child in reversed(children)]
        nodes.append(node)
    return nodes


def _hide(nodes: Sequence[Node], passwords: Collection[str]) -> None:
    """A field's value is also part of the name of what holds it or is labelled by it."""
    spaced = {" ".join(password.split()) for password in passwords} - {""}
    for node in nodes:
        if (secret := " ".join(node.text.split())) in spaced:
            node.text, at = HIDDEN, node.parent
            while at >= 0:
                nodes[at].name, at = nodes[at].name.replace(secret, HIDDEN), nodes[at].parent
        if node.name in spaced and node.role not in _FIELDS:
            node.name = HIDDEN


def _liken(nodes: Sequence[Node]) -> None:
    prose, everything = _digests(nodes)
    groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for at, node in enumerate(nodes):
        if node.element:
            groups[
                node.element.rpartition("e")[0] + node.frame, node.role, node.name, node.url
            ].append(at)
    for kind, members in groups.items():
        if len(members) == 1:
            at = members[0]
            around = () if nodes[at].role in _FIELDS else _around(nodes, at, prose, everything)
            nodes[at].likeness = (kind, prose[at], *around)
            continue
        holding = Counter(up for at in members for up in _upwards(nodes, at))
        rows = {
            at: [at, *(up for up in _upwards(nodes, at) if holding[up] == 1)][-1] for at in members
        }
        worded = Counter(prose[row] for row in rows.values())
        for at, row in rows.items():
            plain = worded[prose[row]] == 1 or nodes[at].role in _FIELDS
            around = (prose[row],) if plain else (everything[row], len(members))
            nodes[at].likeness, nodes[at].has_twin = (kind, prose[at], *around), True


def _around(
    nodes: Sequence[Node], at: int, prose: Sequence[int], everything: Sequence[int]
) -> tuple[int, ...]:
    """The nearest words, and the controls that are nearer still."""
    for up in _upwards(nodes, nodes[at].parent):
        if prose[up]:
            return prose[up], everything[at]
        at = up
    return 0, everything[at]


def _digests(nodes: Sequence[Node]) -> tuple[list[int], list[int]]:
    """Of the words at and below each node: without those of controls, and with them. 0 is none."""
    everything = [hash((n.name, n.text)) if n.name or n.text else 0 for n in nodes]
    prose = [
        digest * (n.role not in _WORDLESS) for n, digest in zip(nodes, everything, strict=True)
    ]
    for at in reversed(range(len(nodes))):
        if (up := nodes[at].parent) >= 0:
            everything[up] += everything[at]
            prose[up] += prose[at] * (nodes[up].role not in _WORDLESS)
    return prose, everything


def _upwards(nodes: Sequence[Node], at: int) -> Iterator[int]:
    while at >= 0:
        yield at
        at = nodes[at].parent


def _sole(nodes: Sequence[Node]) -> dict[tuple[object, ...], Node]:
    counts = Counter(node.likeness for node in nodes)
    return {node.likeness: node for node in nodes if node.element and counts[node.likeness] == 1}


def _line(node: Node) -> str:
    name = f" {_quoted(node.name)}" if node.name else ""
    ref = f" [ref={node.ref}]" if node.ref else ""
    url = f" [url={one_line(node.url, _URL_CHARS)}]" if node.url else ""
    text = f": {' '.join(node.text.split())}" if node.text else ""
    return f"- {node.role}{name}{ref}{node.marks}{url}{text}"


def _quoted(text: str) -> str:
    return jsontext.dumps(" ".join(text.split()))
