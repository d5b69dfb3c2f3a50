"""The graph that `/journey` draws."""

import asyncio
from pathlib import Path

from msgspec.structs import replace

from dexter.extensions.learning.drawing import telling
from dexter.extensions.learning.journey import graph_at
from dexter.extensions.skills.library import catalog_at
from dexter.frontends.web.cleaning import exact, masked, masker
from dexter.frontends.web.routing import Nothing, Where, get
from dexter.guard.masking import Masker

MAX_TEXT_CHARS = 4000


async def learning(where: Where, arguments: Nothing) -> dict[str, object]:
    return await asyncio.to_thread(_graph, where.folder, await masker())


def _graph(folder: Path, masks: Masker) -> dict[str, object]:
    def clean(text: str) -> str:
        return exact(masked(text, masks, MAX_TEXT_CHARS))

    catalog, warnings = catalog_at(folder)
    told = telling(graph := graph_at(folder, catalog.usable.values(), warnings.append))
    nodes = {n.id: replace(n, label=clean(n.label), detail=clean(n.detail)) for n in told.nodes}
    # The words that two ends share may be pieces of a secret.
    left = {id: f"{node.label} {node.detail}".lower() for id, node in nodes.items()}
    edges = [replace(e, words=tuple(w for w in e.words if w in left[e.source])) for e in told.edges]
    return {
        "nodes": list(nodes.values()),
        "edges": edges,
        "unusedSkills": len(graph.nodes) - len(nodes),
        "warnings": list(map(clean, warnings)),
    }


ROUTES = (get("learning", Nothing, learning),)
