"""A script's structure, from tree-sitter.

The grammar splits some words wrongly and reports no error, so it only says where statements are.
It is given a stand-in of the same length without the forms that mislead it, and `words.py` reads
each command from the real text. Where the two disagree, the script is unreadable.
"""

import re
import time
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from dexter.guard.shell.scope import TOO_LONG, Unreadable

MAX_SCRIPT_CHARS = 200_000
MAX_PIPES = 2_000
"""For an unfinished pipeline, the grammar needs memory by the square of its length."""
MAX_PARSE_CPU_SECONDS = 0.5
_PIECE_BYTES = 1024
UNPARSED = "cannot be parsed"
_LANGUAGE = Language(tree_sitter_bash.language())
# Escapes, simple variables, a `$` that starts nothing, and what only the grammar takes for spaces.
_PLAIN_TO_BASH = re.compile(r"(?<!<<)(?<!<<-)(?<!<< )\\[^\n']|\$(?=[\w/,.:%+=^~])|[^\t\n -~]")
# After a heredoc's start, the grammar fails on redirects before an operator, and on `;`.
_AFTER_HEREDOC = re.compile(
    r"""((?<!<)<<-? ?['"]?\w+['"]?)((?: +\d?>[>&]? ?[\w./-]+)*+)(?:(; )|(?= *[|&]))"""
)
_TIMED_COMPOUND = re.compile(r"\btime(?= +([({]|for |while ))")
_ONE_LINE = ("command", "file_redirect", "declaration_command", "unset_command")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")


class Source:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_SCRIPT_CHARS or text.count("|") > MAX_PIPES:
            raise Unreadable(TOO_LONG)
        if "\0" in text:
            raise Unreadable(UNPARSED)
        self.text = text
        self.reached = 0
        """How far its words have been read."""
        plain = _PLAIN_TO_BASH.sub(lambda found: "_" * len(found[0]), text)
        plain = _AFTER_HEREDOC.sub(lambda f: f[1] + " " * len(f[2]) + "&&" * bool(f[3]), plain)
        plain = _TIMED_COMPOUND.sub("    ", plain)
        stand_in = bytearray(plain + "\n", "ascii")
        self.root = _parse(stand_in)
        if "\n" in text and "|" in text and _end_lines(self.root, stand_in):
            self.root = _parse(stand_in)

    def substitution(self, start: int) -> Node | None:
        """The `$(…)` or `<(…)` that starts there."""
        node = self._opened_at(start)
        return node if node and node.type in _SUBSTITUTIONS and not node.has_error else None

    def heredoc(self, start: int, delimiter: str, strip_tabs: bool) -> str:
        """The body of the heredoc whose `<<` is there."""
        node = self._opened_at(start)
        parts = {child.type: child for child in node.children} if node else {}
        if not node or "heredoc_end" not in parts:
            raise Unreadable(UNPARSED)
        end = parts["heredoc_end"].start_byte
        head = parts["heredoc_start"].end_byte
        for child in node.children:
            if child.type not in ("heredoc_body", "heredoc_end") and child.end_byte <= end:
                head = max(head, child.end_byte)
        stop = self.text.find("\n", end)
        lines = self.text[head : stop if stop >= 0 else None].split("\n")[1:]
        lines = [line.lstrip("\t") for line in lines] if strip_tabs else lines
        if delimiter in lines[:-1] or lines[-1:] != [delimiter]:
            raise Unreadable(UNPARSED)
        return "\n".join(lines[:-1])

    def _opened_at(self, start: int) -> Node | None:
        token = self.root.descendant_for_byte_range(start, start + 2)
        return token.parent if token and token.start_byte == start else None


def _parse(stand_in: bytearray) -> Node:
    """Some broken scripts take the grammar minutes, so it is fed in pieces, until time is up."""
    deadline = time.thread_time() + MAX_PARSE_CPU_SECONDS

    def read(at: int, _: object) -> bytes:
        return bytes(stand_in[at : at + _PIECE_BYTES]) if time.thread_time() < deadline else b""

    root = Parser(_LANGUAGE).parse(read).root_node
    if time.thread_time() >= deadline:
        raise Unreadable(TOO_LONG)
    return root


def _end_lines(root: Node, stand_in: bytearray) -> bool:
    """After a long pipeline, the grammar can run two lines together. A `;` keeps them apart."""
    changed, nodes = False, [root]
    while nodes:
        node = nodes.pop()
        children = node.children
        nodes += children
        if node.type in _ONE_LINE:
            for left, right in pairwise(children):
                gap = stand_in[left.end_byte : right.start_byte].replace(b"\\\n", b"")
                if left.type != "comment" and gap and (b"\n" in gap or right.type == "comment"):
                    stand_in[left.end_byte], changed = ord(";"), True
    return changed
