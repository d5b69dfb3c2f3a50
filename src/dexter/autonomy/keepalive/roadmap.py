"""A roadmap's items, and the order in which they can be done."""

import graphlib
import hashlib
import re
import textwrap
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from dexter.autonomy.keepalive.outline import BULLETS, Box, boxes
from dexter.system.errors import InputError
from dexter.system.files import as_text, within_limit
from dexter.system.text import listed, one_line, well_formed

NAME = "ROADMAP.md"
MAX_BYTES = 1 << 20
_STRESS = r"[*_`]{0,2}"
_ID = re.compile(rf"{_STRESS}#?([^\W_][\w.-]{{0,39}}?){_STRESS} ?:{_STRESS}(?:\s|$)")
_CHECK = re.compile(rf"{BULLETS}{_STRESS}check{_STRESS} ?:(?:[*_]{{1,2}}(?=\s))?(.*)", re.I)
_IN_BACKTICKS = re.compile(r"(`{1,3}+)((?:(?!\1).)++)\1\.?")
_AFTER = r"blocked[-_ ]?by"
_BLOCKED_BY = re.compile(rf"\(\s?{_AFTER}\b ?:?([^()]*+)|\b{_AFTER}{_STRESS} ?:([^()]*+)", re.I)
_LISTED_ID = re.compile(r"\s*+(?:[-*+]|\d{1,9}[.)])\s++(\S++)\s*+")
_NO_IDS = ("", "and", "&", "none", "-")
_CODE = re.compile(r"`[^`]{0,2000}+`")
_MARK = re.compile(r"\bBLOCKED:|[(\[]BLOCKED[)\]]|\*\*BLOCKED\*\*")


class Item(Struct, frozen=True, kw_only=True):
    line: int
    key: str
    """The same for as long as its words are, whether it is ticked, blocked or moved."""
    id: str | None
    title: str
    """Its first line, without the box and without BLOCKED."""
    body: str
    done: bool
    blocked: str | None
    """The reason, which may be empty, if it is marked."""
    checks: tuple[str, ...]
    after: tuple[str, ...]
    """The ids that it names."""
    parent: int | None
    """Its parent's line."""
    box: tuple[int, int]
    """The offsets of what lies between its brackets."""
    end: int
    """The offset of its first line's end."""

    @property
    def name(self) -> str:
        return self.id or one_line(self.title, 60)


class Roadmap:
    def __init__(self, content: bytes, name: str = NAME) -> None:
        """Raises `InputError`."""
        as_text(within_limit(content, MAX_BYTES, name), name)
        self.content, self.name = content, name
        self.text = content.decode(errors="surrogateescape")
        self.items = list(_items(boxes(self.text, name), name))
        self._at = {item.line: item for item in self.items}
        self._named: dict[str, Item] = {}
        self._children: dict[int | None, list[Item]] = {}
        for item in self.items:
            self._children.setdefault(item.parent, []).append(item)
            if item.id and (first := self._named.setdefault(item.id.casefold(), item)) is not item:
                raise InputError(
                    f"{name}, lines {first.line} and {item.line}: both items have the id "
                    f"{item.id}; rename one."
                )
        self._require_no_cycle()

    def find(self, key: str) -> Item | None:
        return next((item for item in self.items if item.key == key), None)

    def children(self, item: Item) -> list[Item]:
        return self._children.get(item.line, [])

    def parents(self, item: Item) -> list[Item]:
        """The outermost first."""
        return [*self.parents(p), p] if (p := self._at.get(item.parent or 0)) else []

    def ready(self) -> Iterator[Item]:
        """Those that can be worked on now, from the top."""
        return (i for i in self.items if not i.done and i.blocked is None and not self.hindrance(i))

    def hindrance(self, item: Item) -> str | None:
        """Why it must wait, as a sentence without its full stop."""
        for each in (item, *(parent for parent in self.parents(item) if not parent.done)):
            if each is not item and each.blocked is not None:
                return f"It is a part of {each.name}, which is BLOCKED"
            if unknown := [name for name in each.after if name.casefold() not in self._named]:
                return f"Line {each.line} waits for {listed(unknown)}, and no item has that id"
        first = [other.name for other in self._awaited(item)]
        return f"It waits for {listed(first)}" if first else None

    def _awaited(self, item: Item) -> list[Item]:
        """A part also waits for whatever the whole waits for outside itself."""
        found = [*self.children(item)]
        for each in (item, *(parent for parent in self.parents(item) if not parent.done)):
            named = filter(None, (self._named.get(name.casefold()) for name in each.after))
            found += (other for other in named if each is item or each not in self.parents(other))
        return list({other.line: other for other in found if not other.done}.values())

    def _require_no_cycle(self) -> None:
        graph = {i.line: [o.line for o in self._awaited(i)] for i in self.items if not i.done}
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            ring = [f"{self._at[n].name} (line {n})" for n in sorted(set(error.args[1]))]
            how = "wait for each other" if ring[1:] else "waits for itself"
            raise InputError(
                f"{self.name}: {listed(ring, 10)} {how}; remove a blocked-by."
            ) from None


def is_roadmap(path: str) -> bool:
    return path.rpartition("/")[2].lower() == NAME.lower()


def _items(found: list[Box], name: str) -> Iterator[Item]:
    headings = [_heading(box) for box in found]
    after = [_after(title, box) for (title, _), box in zip(headings, found, strict=True)]
    referred = {word.casefold() for words in after for word in words}
    wholes, seen = {box.parent for box in found}, Counter[str]()
    lineages: list[str] = []
    for place, (box, (title, blocked)) in enumerate(zip(found, headings, strict=True)):
        lineages.append(_digest("" if box.parent is None else lineages[box.parent], title))
        lines = (line.text.rstrip().expandtabs(4) for line in box.body)
        body = well_formed(textwrap.dedent("\n".join(lines)))
        if not (title or body or place in wholes):
            continue
        word = lead[1] if (lead := _ID.match(title)) else ""
        seen[words := _digest(lineages[-1], body)] += 1
        (left, right), start = box.inside, box.line.start
        yield Item(
            line=box.line.number,
            key=_digest(words, str(seen[words])),
            id=word if word.casefold() in referred or re.search(r"\d", word) else None,
            title=title or body.partition("\n")[0],
            body=body,
            done=bool(box.line.text[left:right].strip()),
            blocked=blocked,
            checks=tuple(_checks(box, name)),
            after=after[place],
            parent=None if box.parent is None else found[box.parent].line.number,
            box=(start + left, start + right),
            end=start + len(box.line.text),
        )


def _heading(box: Box) -> tuple[str, str | None]:
    text = well_formed(box.line.text[box.inside[1] + 1 :])
    if not (mark := _MARK.search(_CODE.sub(lambda code: "`" * len(code[0]), text))):
        return text.strip(), None
    before, rest = text[: mark.start()].strip(), text[mark.end() :].strip()
    return (before, rest) if before else (rest, "")


def _after(title: str, box: Box) -> tuple[str, ...]:
    lists: list[str] = []
    below = False
    prose = (line.text for line in box.body if not (line.fenced or _CHECK.match(line.text)))
    for text in (title, *prose):
        if below and (entry := _LISTED_ID.fullmatch(text)):
            lists.append(entry[1])
        else:
            named = [a or b for a, b in _BLOCKED_BY.findall(_unquoted(text))]
            lists += named
            below = bool(named) and not named[-1].strip("*_ \t")
    words = (word.strip("*_`#.[]") for names in lists for word in re.split(r"[\s,;]+", names))
    return tuple(dict.fromkeys(well_formed(w) for w in words if w.lower() not in _NO_IDS))


def _unquoted(text: str) -> str:
    """Without the code that only mentions `blocked-by`."""
    return _CODE.sub(lambda code: "" if re.search(_AFTER, code[0], re.I) else code[0], text)


def _checks(box: Box, name: str) -> Iterator[str]:
    for line in box.body:
        if not line.fenced and (found := _CHECK.match(line.text)):
            quoted = _IN_BACKTICKS.fullmatch(command := found[1].strip())
            if command.startswith("`") and not quoted:  # a shell would run what it prints
                raise InputError(
                    f"{name}, line {line.number}: put only one command after `check:`, and any "
                    "other or a remark on a line of its own."
                )
            if not (command := quoted[2].strip() if quoted else command):
                raise InputError(f"{name}, line {line.number}: put the command after `check:`.")
            if command != well_formed(command):
                raise InputError(f"{name}, line {line.number}: this is not UTF-8; save it so.")
            yield command


def _digest(*parts: str) -> str:
    """Blind to spacing."""
    words = "\0".join(" ".join(part.split()) for part in parts)
    return hashlib.sha256(words.encode()).hexdigest()[:12]
