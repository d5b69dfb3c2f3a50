"""One program's run, while it is being described."""

import os
from collections.abc import Callable
from pathlib import Path

from dexter.guard.effects import Deletes, Reads, Runs, Writes
from dexter.guard.shell import paths
from dexter.guard.shell.marks import UNKNOWN, Output, Word, marked, printed
from dexter.guard.shell.scope import Findings, Scope

_SYNTAX = ";&|<>()$`'\"\\\n"


class Call:
    def __init__(
        self,
        words: list[Word],
        scope: Scope,
        stdin: Output,
        findings: Findings,
        follow: Callable[[str, Scope, Output], Output],
    ) -> None:
        self.program, self.args = words[0], words[1:]
        self.name = self.program.value.rpartition("/")[2]
        self.scope, self.stdin, self.findings, self._follow = scope, stdin, findings, follow
        self.changes, self.risk, self.stem, self.opaque = True, "", 1, False
        self.output: Output = None
        self.inner: list[Call] = []
        """The programs that it starts."""

    @property
    def values(self) -> list[str]:
        return [word.value for word in self.args]

    def runs(self) -> Runs:
        name = self.program.text
        name = name if self.opaque else name.rpartition("/")[2]
        words = printed(name), *(printed(word.text) for word in self.args)
        stem = 0 if self.opaque or self.stem > len(words) else self.stem
        return Runs(words, self.changes or bool(self.risk), self.risk, stem, self.opaque)

    def cannot_tell(self, risk: str = "runs a command that is only known when it runs") -> None:
        self.risk, self.opaque = self.risk or risk, True

    def starts(self, words: list[Word], stdin: Output = None) -> None:
        if words:
            self.inner.append(Call(words, self.scope, stdin, self.findings, self._follow))

    def interprets(self, source: Word, scope: Scope, stdin: Output = None) -> None:
        if UNKNOWN in source.value or not _expands_alike(source):
            self.cannot_tell()
        else:
            self.output = self._follow(source.text, scope, stdin)

    def folders(self, word: Word) -> tuple[str, ...]:
        """Where `cd` to it would lead."""
        joined = (os.path.join(cwd, word.value) for cwd in self.scope.folders)
        return tuple(UNKNOWN if UNKNOWN in full else os.path.normpath(full) for full in joined)

    def works_in(self, folders: list[Word]) -> None:
        for folder in folders:
            self.scope = self.scope.copy()
            self.scope.folders = self.folders(folder)

    def paths(self, word: Word, unknown: str = "") -> list[tuple[Path, bool]]:
        found = []
        for cwd in self.scope.folders:
            some = paths.named(word.value, cwd, self.findings)
            if some is None and unknown:
                self.cannot_tell(f"{unknown} a path that is only known when it runs")
            found += some or []
        return found

    def reads(self, *words: Word, below: bool = False) -> None:
        for word in words:
            if UNKNOWN in word.value and not marked(name := word.value.rpartition("/")[2]):
                word = Word.of(name)  # its name may still show that it holds keys
            for path, tree in self.paths(word) if word.value != "-" else ():
                self.findings.add(
                    Reads(path, tree or (below and not self.findings.machine.isfile(path)))
                )

    def writes(self, *words: Word) -> None:
        for word in words:
            for path, _ in self.paths(word, "writes to") if word.value != "-" else ():
                self.findings.add(Writes(path))

    def deletes(self, *words: Word) -> None:
        for word in words:
            for path, _ in self.paths(word, "deletes"):
                self.findings.add(Deletes(path))


def _expands_alike(source: Word) -> bool:
    """Values that may not be shown are expanded again by the inner script, from their names."""
    text, value = source
    return text == value or not (
        any(value.count(char) > text.count(char) for char in _SYNTAX)
        or text.split("'")[1::2] != value.split("'")[1::2]
        or '"~' in text
        or ("cd " in text and "PWD" in text)
    )
