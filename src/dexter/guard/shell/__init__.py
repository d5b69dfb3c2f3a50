"""What a shell script is about to do, found without running any of it."""

from collections.abc import Mapping
from pathlib import Path

import tree_sitter_bash
from tree_sitter import Language, Parser

from dexter.guard.effects import Effect, Runs

_PARSER = Parser(Language(tree_sitter_bash.language()))


def effects_of(source: str, cwd: Path, env: Mapping[str, str]) -> list[Effect]:
    root = _PARSER.parse(source.encode(errors="replace")).root_node
    if root.has_error:
        return [Runs((source,), risk="cannot be parsed", opaque=True)]
    found: list[Effect] = []
    nodes = [root]
    while nodes:
        node = nodes.pop()
        if node.type == "command":
            found.append(Runs(tuple((n.text or b"").decode() for n in node.children)))
        nodes += reversed(node.children)
    return found
