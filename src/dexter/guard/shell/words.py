"""Reads one simple command: quotes, expansions, assignments and redirects."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tree_sitter import Node

from dexter.guard.shell import parameters
from dexter.guard.shell.fields import EXPANDED, QUOTE, SPLIT, UNQUOTED, fields, whole
from dexter.guard.shell.marks import NAME, UNKNOWN, Output, Word, joined
from dexter.guard.shell.scope import TOO_LONG, Findings, Scope, Unreadable
from dexter.guard.shell.syntax import MAX_SCRIPT_CHARS, UNPARSED, Source

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*")
_REDIRECT = re.compile(r"(?:\d+|\{\w+\})?(<<<|<<-?|&>>?|>[>|&]|<[&>]|[<>](?!\())")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[[\w$@*+-]*\]\+?|\+)?=", re.ASCII)
_BARE = re.compile(r"""[^ \t\n;&|()<>'"\\$`}]+""")
_IN_QUOTES = re.compile(r'[^"\\$`]+')
_VARIABLE = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]", re.ASCII)
_PARAMETER = re.compile(
    r"([#!](?!\}))?(\w+|[@*#?$!-])(?:\[([@*]|\d{1,9})\])?(:?[-=+?]|##?|%%?|//?|@P)?", re.ASCII
)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_ANSI = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_ESCAPE = re.compile(r"\\([0-7]{1,3}|x[\da-fA-F]{1,2}|u[\da-fA-F]{1,4}|U[\da-fA-F]{1,8}|c?.)")
_ESCAPED = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_DECLARING = ("export", "local", "declare", "typeset", "readonly")
_WORD_ENDS = " \t\n;&|()<>"


class Assignment(NamedTuple):
    name: str
    elements: list[Word]


class Command(NamedTuple):
    assignments: list[Assignment]
    words: list[Word]
    redirects: list[tuple[str, Word]]
    """With a heredoc's body in place of its delimiter."""


class Reader:
    """`run` is given each substitution, as text or as a node of `source`."""

    def __init__(
        self,
        source: Source,
        at: int,
        scope: Scope,
        findings: Findings,
        run: Callable[[Source, Node, Scope], Output],
    ) -> None:
        self.source, self.text, self.at = source, source.text, at
        self.scope, self.findings, self.run = scope, findings, run

    def command(self) -> Command:
        """Up to the next operator or line end."""
        found = Command([], [], [])
        while True:
            self._take(_BLANKS)
            declaring = not found.words or found.words[0].value in _DECLARING
            if redirect := self._take(_REDIRECT):
                found.redirects.append((redirect[1], self._target(redirect)))
            elif self._next() in "\n;&|()#":
                self.source.reached = max(self.source.reached, self.at)
                return found
            elif declaring and (assignment := self._take(_ASSIGNMENT)):
                found.assignments.append(self._assignment(assignment[1], assignment[2]))
            else:
                found.words.extend(fields(self._word(_WORD_ENDS), self.scope))

    def scan(self, end: int) -> None:
        """Find the substitutions in a test, a pattern or a sum."""
        while self.at < min(end, len(self.text)):
            start = self.at
            self._word(_WORD_ENDS)
            self.at = max(self.at, start + 1)

    def _next(self) -> str:
        """At the end it is empty, and so is `in` every string."""
        return self.text[self.at : self.at + 1]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def _target(self, redirect: re.Match[str]) -> Word:
        self._take(_BLANKS)
        start, word = self.at, self._word(_WORD_ENDS)
        if redirect[1] not in ("<<", "<<-"):
            found = fields(word, self.scope)
            return found[0] if len(found) == 1 else whole(word, self.scope)
        delimiter = whole(word, self.scope).text
        body = self.source.heredoc(redirect.start(1), delimiter, redirect[1] == "<<-")
        if delimiter != self.text[start : self.at] or not re.search(r"[$`\\]", body):
            return Word.of(body)
        reader = Reader(Source(""), 0, self.scope, self.findings, self.run)
        reader.text = body
        return whole(reader._quoted(""), self.scope)

    def _assignment(self, name: str, how: str | None) -> Assignment:
        old = self.scope.get(name) or []
        if self._next() != "(":
            word = whole(self._word(_WORD_ENDS), self.scope)
            if how:
                word = joined([*old[:1], word], "") if how == "+" else Word(f"${name}", UNKNOWN)
            return Assignment(name, [word])
        elements = list(old) if how else []
        while self._next() != ")":
            if self._next() == "#":
                self.at = self.text.find("\n", self.at) % (len(self.text) + 1)
            if self._next() not in ("(", "\n"):
                raise Unreadable(UNPARSED)
            self.at += 1
            elements += self.command().words
        self.at += 1
        return Assignment(name, elements)

    def _word(self, ends: str) -> Word:
        self.findings.step()
        parts: list[Word] = []
        while char := self._next():
            if bare := self._take(_BARE):
                parts.append(Word.of(bare[0].translate(UNQUOTED)))
            elif self.text.startswith(("<(", ">("), self.at):
                parts.append(Word(self._substitution(piped=True).text, "/dev/fd/63"))
            elif char in ends:
                break
            elif char == "\\":
                escaped = self.text[self.at + 1 : self.at + 2] or "\\"
                parts.append(Word.of("" if escaped == "\n" else QUOTE + escaped))
                self.at += 2
            elif char == "'":
                if (end := self.text.find("'", self.at + 1)) < 0:
                    raise Unreadable(UNPARSED)
                parts.append(Word.of(QUOTE + self.text[self.at + 1 : end]))
                self.at = end + 1
            elif ansi := self._take(_ANSI):
                parts.append(Word.of(QUOTE + unescape(ansi[1])))
            elif self.text.startswith(('"', '$"'), self.at):
                self.at = self.text.index('"', self.at) + 1
                parts.append(self._quoted('"'))
            elif char in "$`":
                parts.append(self._expansion(quoted=False))
            else:
                parts.append(Word.of(char.translate(UNQUOTED)))
                self.at += 1
        return _bounded(parts)

    def _quoted(self, end: str) -> Word:
        parts = [Word.of(QUOTE)]
        while (char := self._next()) != end:
            if not char:
                raise Unreadable(UNPARSED)
            if plain := self._take(_IN_QUOTES):
                parts.append(Word.of(plain[0]))
            elif char in "$`":
                parts.append(self._expansion(quoted=True))
            elif char == "\\" and (after := self.text[self.at + 1 : self.at + 2]) in "$`\\\n" + end:
                parts.append(Word.of(after.strip("\n")))
                self.at += 2
            else:
                parts.append(Word.of(char))
                self.at += 1
        self.at += 1
        return _bounded(parts)

    def _expansion(self, quoted: bool) -> Word:
        self.findings.step()
        start = self.at
        if self.text.startswith("$((", start):
            elements = [self._sum()]
        elif self.text.startswith(("$(", "`"), start):
            elements = [self._substitution()]
        elif self.text.startswith("${", start):
            elements = self._parameter()
        else:
            self.at += 1
            if not (name := self._take(_VARIABLE)):
                return Word.of("$")
            elements = self.scope.get(name[0]) or [Word("", UNKNOWN)]
            elements = elements if name[0] in "@*" else elements[:1]
        word = joined(elements, QUOTE + SPLIT + QUOTE if quoted else SPLIT)
        value = word.value if quoted else word.value.translate(EXPANDED)
        if not quoted and "IFS" in self.scope.variables and not word.value.isalnum():
            value = UNKNOWN
        hidden = word.text != word.value or UNKNOWN in value or value == NAME
        return Word(self.text[start : self.at] if hidden else value, value)

    def _sum(self) -> Word:
        self.at, depth = self.at + 3, 2
        while depth:
            self._word("()")
            if not self._next() or (depth == 2 and re.match(r"\)[^)]", self.text[self.at :][:2])):
                raise Unreadable(UNPARSED)  # the second is a subshell: `$((a); b)`
            depth += 1 if self._next() == "(" else -1
            self.at += 1
        return Word.of(NAME)

    def _substitution(self, piped: bool = False) -> Word:
        start = self.at
        if ticks := self._take(_BACKTICKS):
            source = Source(re.sub(r"\\([$`\\])", r"\1", ticks[1]))
            node: Node | None = source.root
        else:
            source, offset = self.source, 0
            if not (node := source.substitution(start)):
                source, offset = self._alone(start), start
                node = source.substitution(0)
            self.at = offset + node.end_byte if node else start
        if not node:
            raise Unreadable(UNPARSED)
        lines = self.run(source, node, self.scope.copy())
        unknown = Word(self.text[start : self.at], UNKNOWN)
        return unknown if lines is None or piped else joined(lines, "\n")

    def _alone(self, start: int) -> Source:
        """A substitution that the grammar has not seen, such as one in a heredoc."""
        end = start
        while end := self.text.find(")", end) + 1:
            self.findings.step(1 + (end - start) // 20)
            if (source := Source(self.text[start:end])).substitution(0):
                return source
        raise Unreadable(UNPARSED)

    def _parameter(self) -> list[Word]:
        self.at += 2
        head = self._take(_PARAMETER)
        operand = whole(self._word("}"), self.scope)
        if not head or not self._next() or head[4] == "@P":
            raise Unreadable(UNPARSED)
        self.at += 1
        prefix, name, index, operator = head.groups()
        elements = self.scope.get(name)
        if elements and index not in ("@", "*") and name not in "@*":
            elements = elements[int(index or 0) :][:1]
        if prefix or (operand.text and not operator):
            return [Word.of(NAME if prefix == "#" else UNKNOWN)]
        if not operator:
            return [Word.of(UNKNOWN)] if elements is None else elements
        public = all(word.text == word.value for word in (*(elements or ()), operand))
        values = parameters.apply(operator, elements, operand)
        elements = [Word(value if public else f"${name}", value) for value in values]
        if operator.endswith("="):
            self.scope.assign(name, elements, self.findings)
        return elements


def _bounded(parts: list[Word]) -> Word:
    if len(parts) == 1:
        return parts[0]
    if sum(len(part.value) + len(part.text) for part in parts) > 4 * MAX_SCRIPT_CHARS:
        raise Unreadable(TOO_LONG)
    return joined(parts, "")


def unescape(text: str) -> str:
    """As in `$'…'`."""

    def character(found: re.Match[str]) -> str:
        code = found[1]
        if code[0] in "01234567":
            return chr(int(code, 8) % 256)
        if len(code) == 1:
            return _ESCAPED.get(code, found[0])
        number = ord(code[1]) % 32 if code[0] == "c" else int(code[1:], 16)
        return chr(number) if number < 0xD800 or 0xE000 <= number < 0x110000 else "\ufffd"

    return _ESCAPE.sub(character, text).partition("\0")[0]
