"""Follows a script's statements in order, with its variables and working folder."""

import re

from tree_sitter import Node

from dexter.guard.effects import Runs
from dexter.guard.shell import network, programs
from dexter.guard.shell.call import Call
from dexter.guard.shell.marks import NAME, UNKNOWN, Output, Word
from dexter.guard.shell.scope import TOO_DEEP, Findings, Scope, Unreadable
from dexter.guard.shell.syntax import UNPARSED, Source
from dexter.guard.shell.words import Command, Reader

MAX_DEPTH = 12
"""Scripts, substitutions and function calls within one another."""
_SIMPLE = (
    *("command", "declaration_command", "unset_command", "file_redirect"),
    *("variable_assignment", "variable_assignments"),
)
_COMPOUND = (
    *("subshell", "compound_statement", "test_command", "if_statement", "case_statement"),
    *("for_statement", "c_style_for_statement", "while_statement"),
)
_STATEMENTS = frozenset(
    (*_SIMPLE, *_COMPOUND, "list", "pipeline", "redirected_statement", "negated_command")
) | {"function_definition", "do_group", "elif_clause", "else_clause", "case_item"}
_HARMLESS_VARIABLE = re.compile(r"LC_\w+|LANG|TZ|IFS|TERM|COLUMNS|(NO|FORCE)_COLOR")
# Arithmetic runs what is in an array's index, even if it came from a quoted string.
_CODE_IN_INDEX = re.compile(r"\w\[[^\]\s]{0,80}(\$\(|`)")


class Walker:
    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self._functions: dict[str, tuple[Source, Node]] = {}
        self._uncalled: dict[tuple[Source, Node], Scope] = {}
        self._depth = 0

    def script(self, text: str, scope: Scope, stdin: Output) -> Output:
        self.findings.step(len(text) // 20)
        source = Source(text)
        if _CODE_IN_INDEX.search(text):
            self.findings.add(Runs(("let",)))
        output = self._nested(source, source.root, scope, stdin)
        while self._uncalled and not self._depth:
            (home, body), then = self._uncalled.popitem()
            self._nested(home, body, then)
        return output

    def _nested(self, source: Source, node: Node, scope: Scope, stdin: Output = None) -> Output:
        if node.has_error:
            raise Unreadable(UNPARSED)
        if self._depth >= MAX_DEPTH:
            raise Unreadable(TOO_DEEP)
        self._depth += 1
        output = self._statement(source, node, scope, stdin)
        self._depth -= 1
        return output

    def _reader(self, source: Source, at: int, scope: Scope) -> Reader:
        return Reader(source, at, scope, self.findings, self._nested)

    def _statement(self, source: Source, node: Node, scope: Scope, stdin: Output) -> Output:
        self.findings.step()
        kind = node.type
        if kind in _SIMPLE or (kind == "test_command" and node.children[0].type == "["):
            return self._simple(source, node, scope, stdin)
        if kind in _COMPOUND:
            after = self._reader(source, node.end_byte, scope).command()
            stdin = self._redirect(after, scope, stdin)
        match kind:
            case "pipeline":
                for position, part in enumerate(_parts(node)):
                    # The grammar can put the rest of a list inside the pipeline.
                    own = scope if part.type == "list" else scope.copy()
                    own.piped |= position > 0 and own is not scope
                    stdin = self._statement(source, part, own, stdin)
                return stdin
            case "list":
                return self._list(source, node, scope, stdin)
            case "redirected_statement":
                return self._redirected(source, node, scope, stdin)
            case "function_definition":
                name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
                assert name and body
                self._functions[source.text[name.start_byte : name.end_byte]] = source, body
                self._uncalled[source, body] = scope.copy()
            case "if_statement" | "case_statement":
                self._branches(source, node, scope, stdin)
            case "for_statement" | "c_style_for_statement" | "while_statement":
                self._loop(source, node, scope, stdin)
            case _ if kind in _COMPOUND and node.children[0].type in ("[[", "(("):
                self._reader(source, node.start_byte, scope).scan(node.end_byte)
            case _:
                scope = scope.copy() if kind == "subshell" else scope
                return self._sequence(source, _parts(node), scope, stdin)
        return None

    def _sequence(self, source: Source, nodes: list[Node], scope: Scope, stdin: Output) -> Output:
        output: Output = []
        for node in nodes:
            behind = source.text[node.end_byte : node.end_byte + 8].lstrip(" ")
            background = behind.startswith("&") and not behind.startswith(("&&", "&>"))
            lines = self._statement(source, node, scope.copy() if background else scope, stdin)
            output = None if lines is None or output is None else output + lines
            scope.may_be_in(scope.if_cd_failed)
            scope.if_cd_failed = ()
        return output

    def _list(self, source: Source, node: Node, scope: Scope, stdin: Output) -> Output:
        chain = []
        while node.type == "list":
            left, right = _parts(node)
            chain.append((any(child.type == "||" for child in node.children), right))
            node = left
        output = self._statement(source, node, scope, stdin)
        certain = dict(scope.variables)
        for otherwise, right in reversed(chain):
            if otherwise:
                other, output = scope.copy(), None
                other.may_be_in(scope.if_cd_failed)
                self._statement(source, right, other, stdin)
                scope.merge(other)
                if source.text.startswith(("exit", "return"), right.start_byte):
                    scope.folders = tuple(f for f in scope.folders if f not in scope.if_cd_failed)
                    scope.folders, scope.if_cd_failed = scope.folders or other.folders, ()
            else:
                lines = self._statement(source, right, scope, stdin)
                output = None if lines is None or output is None else output + lines
        scope.may_hold(certain)
        return output

    def _redirected(self, source: Source, node: Node, scope: Scope, stdin: Output) -> Output:
        """The redirects are read with their command. A heredoc's node holds the line's rest."""
        body = node.child_by_field_name("body")
        if body:
            output = self._statement(source, body, scope, stdin)
        else:
            output = self._simple(source, node.children[0], scope, stdin)
        for redirect in node.children[1:]:
            if redirect.type == "heredoc_redirect":
                for rest in _parts(redirect):
                    if rest.type != "file_redirect":
                        piped = rest.children[0].type in ("|", "|&")
                        output = self._statement(source, rest, scope, output if piped else stdin)
            elif redirect.type != "comment" and redirect.end_byte > source.reached:
                raise Unreadable(UNPARSED)
        return output

    def _branches(self, source: Source, node: Node, scope: Scope, stdin: Output) -> None:
        parts = _parts(node)
        others = [part for part in parts if part.type.endswith(("_clause", "_item"))]
        for holder in (node, *others):
            for value in holder.children_by_field_name("value"):
                self._reader(source, value.start_byte, scope).scan(value.end_byte)
        then = next((c.start_byte for c in node.children if c.type == "then"), 0)
        self._sequence(source, [p for p in parts if p.start_byte < then], scope, stdin)
        first = [part for part in parts if part.start_byte > then and part not in others]
        before = scope.copy()
        self._sequence(source, first, scope, stdin)
        for branch in others:
            other = before.copy()
            self._statement(source, branch, other, stdin)
            scope.merge(other)
        if not others or others[-1].type != "else_clause":
            scope.merge(before)

    def _loop(self, source: Source, node: Node, scope: Scope, stdin: Output) -> None:
        body, variable = node.child_by_field_name("body"), node.child_by_field_name("variable")
        assert body
        if variable:
            name = source.text[variable.start_byte : variable.end_byte]
            listed = next((child.end_byte for child in node.children if child.type == "in"), 0)
            words = self._reader(source, listed, scope).command().words if listed else None
            for word in words or scope.get("@") or [Word(f"${name}", UNKNOWN)]:
                scope.assign(name, [word], self.findings)
                self._statement(source, body, scope, stdin)
            return
        parts = _parts(node)
        if node.type == "c_style_for_statement":
            self._reader(source, node.start_byte, scope).scan(body.start_byte)
            for name in re.findall(r"(\w+) ?=", source.text[node.start_byte : body.start_byte]):
                scope.assign(name, [Word(f"${name}", NAME)], self.findings)
            parts = [body]
        for _ in range(2):  # the second turn starts from what the first has changed
            before = scope.copy()
            self._sequence(source, parts, scope, stdin)
            scope.merge(before)
            if (scope.folders, scope.variables) == (before.folders, before.variables):
                break

    def _simple(self, source: Source, node: Node, scope: Scope, stdin: Output) -> Output:
        reader = self._reader(source, node.start_byte, scope)
        command = reader.command()
        if reader.at < node.end_byte and node.type != "heredoc_redirect":
            raise Unreadable(UNPARSED)
        stdin = self._redirect(command, scope, stdin)
        words = command.words
        lasting = not words or node.type == "declaration_command"
        if not lasting and command.assignments:
            outer, scope = scope, scope.copy()
            scope = outer if words[0].value in programs.BUILTINS else scope
        for name, elements in command.assignments:
            if lasting or name != "IFS":
                scope.assign(name, elements, self.findings)
            exported = words and words[0].value != "local"
            if exported and not _HARMLESS_VARIABLE.fullmatch(name):
                self.findings.add(Runs(("export", name)))
        if not words:
            return None if command.redirects else []
        if function := self._functions.get(words[0].value):
            self._uncalled.pop(function, None)
            before = dict(scope.variables)
            scope.variables["@"] = words[1:]
            self._nested(*function, scope, stdin)
            scope.may_hold(before)  # what it has changed may have been local
            scope.variables["@"] = before.get("@", [])
        # A function may not have been defined after all, so its name also counts as a program.
        output = programs.describe(Call(words, scope, stdin, self.findings, self.script))
        return None if function else output

    def _redirect(self, command: Command, scope: Scope, stdin: Output) -> Output:
        """Returns what the command gets as its input."""
        for operator, target in command.redirects:
            call = Call([Word.of(operator), target], scope, None, self.findings, self.script)
            if operator.startswith("<<"):
                stdin = [target]
            elif target.value.startswith(("/dev/tcp/", "/dev/udp/")):
                call.risk = "" if network.is_local(target.value.split("/")[3]) else network.SENDS
                self.findings.add(call.runs())
            elif not (operator.endswith("&") and re.fullmatch(r"\d*-?", target.value)):
                if "<" in operator:
                    call.reads(target)
                    stdin = None
                if ">" in operator:
                    call.writes(target)
                if call.risk:
                    self.findings.add(call.runs())
        return stdin


def _parts(node: Node) -> list[Node]:
    return [child for child in node.children if child.type in _STATEMENTS]
