"""The graph as plain text: each node, with its edges as branches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from dexter.extensions.learning.graph import Edge, Graph, Node, NodeKind
from dexter.system.text import one_line, visible
from dexter.system.units import plural

MAX_NODES = 20
"""Of each kind."""
_LINE_CHARS = 76
_KINDS: dict[NodeKind, tuple[str, str]] = {
    "skill": ("◆", "Skills"),
    "memory": ("●", "Memory of this repository"),
    "user": ("○", "Memory of you"),
    "heal": ("✚", "Heals"),
}


def telling(graph: Graph) -> Graph:
    """Without the skills that have played no part."""
    nodes = {node.id: node for node in graph.nodes}
    edges = tuple(edge for edge in graph.edges if not _as_shipped(nodes[edge.source]))
    linked = {end for edge in edges for end in (edge.source, edge.target)}
    kept = (n for n in graph.nodes if n.kind != "skill" or n.weight or n.id in linked or _learnt(n))
    return Graph(tuple(kept), edges)


def draw(graph: Graph) -> str:
    nodes, told = {node.id: node for node in graph.nodes}, telling(graph)
    leaving: defaultdict[str, list[Edge]] = defaultdict(list)
    for edge in told.edges:
        leaving[edge.source].append(edge)
    blocks = []
    for kind, (_, title) in _KINDS.items():
        every = [node for node in graph.nodes if node.kind == kind]
        shown = [node for node in told.nodes if node.kind == kind]
        if kind == "skill":
            shown.sort(key=lambda node: (not _learnt(node), -node.weight, not leaving[node.id]))
        lines = [f"{title} ({len(every)})"]
        for node in shown[:MAX_NODES]:
            lines += _rows(node, leaving[node.id], nodes)
        if more := len(every) - len(shown[:MAX_NODES]):
            lines.append(f"  {more} {'more' if shown else 'not used yet'}")
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _rows(node: Node, edges: Sequence[Edge], nodes: dict[str, Node]) -> Iterator[str]:
    yield f"  {_name(node, _LINE_CHARS - 16)}{_facts(node)}"
    if node.kind == "heal":
        stem = "  │ " if edges else "    "
        id = _line(node.id.removeprefix("heal:"), 12)
        yield f"{stem}{id} · {node.state}, rank {node.weight:.3g}"
        for part in node.detail.replace(" Fix: ", "\nFix: ").partition(" Skill: ")[0].split("\n"):
            yield stem + _line(part, _LINE_CHARS - len(stem))
    for edge in edges:
        named = "related" if edge.kind == "related_skill" else "named"
        reason = _line(", ".join(edge.words[:3]) or named, 28)
        branch = "└" if edge is edges[-1] else "├"
        yield f"  {branch}─{edge.weight}─▶ {_name(nodes[edge.target], 36)}  ({reason})"


def _name(node: Node, limit: int) -> str:
    return f"{_KINDS[node.kind][0]} {_line(node.label, limit)}"


def _facts(node: Node) -> str:
    if node.kind == "skill":
        return f"  ({node.state}, {plural(int(node.weight), 'use')})"
    return "  (untrusted)" if node.state == "untrusted" else ""


def _as_shipped(node: Node) -> bool:
    """Its edges are the same for everyone, and would fill the screen."""
    return node.state == "bundled" and not node.weight


def _learnt(node: Node) -> bool:
    return node.state == "learnt"


def _line(text: str, limit: int) -> str:
    return visible(one_line(text, limit))
