"""The graph of skills, memories and heals, as data for any drawing of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from dexter.extensions.learning.playbook import advice
from dexter.extensions.learning.store import Heal
from dexter.extensions.memory.store import Contents, Target
from dexter.extensions.skills.catalog import Skill
from dexter.extensions.skills.index import slug
from dexter.extensions.skills.usage import Usage
from dexter.system.errors import InputError
from dexter.system.frontmatter import read_frontmatter

VERSION = 1
RELATED_WEIGHT, NAMED_WEIGHT = 3, 4
MIN_SHARED_WORDS = 2
MAX_NEIGHBOURS = 3
"""For one node, by shared words, among each kind."""
NodeKind = Literal["skill", "memory", "user", "heal"]
EdgeKind = Literal["related_skill", "memory_skill", "heal_skill", "heal_memory"]
_EMPTY_WORDS = frozenset(
    re.findall(
        r"\w+",
        "about after all also always and any are asked because been before but can cause does "
        "each edited error fix for from has have how into its must need never not one only other "
        "ran run should skill some than that the their them then there these they this use used "
        "user using was what when where which while will with without would you your",
    )
)


class Node(Struct, frozen=True):
    id: str
    kind: NodeKind
    label: str
    detail: str = ""
    weight: float = 0
    """A skill's uses, or a heal's rank."""
    state: str = ""
    """A skill's source; `untrusted` for a memory; `proved`, `unproved` or `retired` for a heal."""


class Edge(Struct, frozen=True):
    source: str
    target: str
    kind: EdgeKind
    weight: int
    words: tuple[str, ...] = ()
    """Those that both ends share. There are none if one end names the other."""


class Graph(Struct, frozen=True):
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    version: int = VERSION


class _Fields(Struct, frozen=True):
    related_skills: str | list[str] = ""


class _Index:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._holders: defaultdict[str, list[str]] = defaultdict(list)
        for node in nodes:
            for word in _words(node):
                self._holders[word].append(node.id)

    def edges(self, node: Node, kind: EdgeKind) -> Iterator[Edge]:
        shared: defaultdict[str, list[str]] = defaultdict(list)
        for word in _words(node):
            for holder in self._holders.get(word, ()):
                shared[holder].append(word)
        sizes = Counter({id: len(words) for id, words in shared.items()})
        for id, size in sizes.most_common(MAX_NEIGHBOURS):
            if size >= MIN_SHARED_WORDS:
                yield Edge(node.id, id, kind, size, tuple(shared[id]))


def build(
    skills: Sequence[Skill],
    usage: Mapping[str, Usage],
    memories: Mapping[Target, Contents],
    heals: Mapping[str, Heal],
) -> Graph:
    skill_nodes = [
        Node(f"skill:{s.name}", "skill", s.name, s.description, uses, s.source)
        for s in skills
        for uses in [usage.get(s.name, Usage()).uses]
    ]
    notes = [
        Node(f"{target}:{number}", target, entry, state="" if contents.trusted else "untrusted")
        for target, contents in memories.items()
        for number, entry in enumerate(contents.entries, 1)
    ]
    heal_nodes = [_heal_node(signature, heal) for signature, heal in heals.items()]
    by_skill, by_note, names = _Index(skill_nodes), _Index(notes), {s.name for s in skills}
    edges = [
        Edge(f"skill:{skill.name}", f"skill:{name}", "related_skill", RELATED_WEIGHT)
        for skill in skills
        for name in _related(skill)
        if name in names and name != skill.name
    ]
    edges += [edge for note in notes for edge in by_skill.edges(note, "memory_skill")]
    for node, heal in zip(heal_nodes, heals.values(), strict=True):
        named = f"skill:{slug(heal.skill)}"
        if slug(heal.skill) in names:
            edges.append(Edge(node.id, named, "heal_skill", NAMED_WEIGHT))
        edges += [edge for edge in by_skill.edges(node, "heal_skill") if edge.target != named]
        edges += by_note.edges(node, "heal_memory")
    return Graph((*skill_nodes, *notes, *heal_nodes), tuple(edges))


def _heal_node(signature: str, heal: Heal) -> Node:
    state = "retired" if not heal.offered else "proved" if heal.worked else "unproved"
    label = f"{heal.command}: {heal.error}"
    return Node(f"heal:{signature}", "heal", label, advice(heal), heal.rank, state)


def _related(skill: Skill) -> list[str]:
    with suppress(InputError, OSError):  # the skill itself loads, with or without this field
        if b"related_skills" in skill.path.read_bytes().lower():  # YAML is slow
            given = read_frontmatter(skill.path, _Fields, only_known=True)[0].related_skills
            return list(
                dict.fromkeys(map(slug, given.split(",") if isinstance(given, str) else given))
            )
    return []


def _words(node: Node) -> list[str]:
    words = re.findall(r"[^\W\d_]{3,}", f"{node.label} {node.detail}".lower())
    return sorted({re.sub(r"(?<=..[^sui])s$", "", w) for w in words if w not in _EMPTY_WORDS})
