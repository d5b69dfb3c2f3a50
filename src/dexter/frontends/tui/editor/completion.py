"""What could follow `/` and `@`."""

import itertools
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from dexter.frontends.tui.choices import Choice, rank, ranked
from dexter.frontends.tui.editor.path_search import MAX_OFFERS, PathSearch
from dexter.frontends.tui.editor.paths import LocalPaths, Paths

_COMMAND = re.compile(r"/([\w:-]*)\Z")
_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]*)"?|([^\s"]*))\Z')
_LAST_WORD = re.compile(r"(?<!\S)\S+\Z")
_REACH_CHARS = 1000


class Completer:
    def __init__(self, refresh: Callable[[], None]) -> None:
        self.commands: Mapping[str, str] = {}
        """Each with its description."""
        self.prompts: Callable[[], Mapping[str, str]] = dict
        """The same for skills and templates."""
        self.refresh = refresh
        """To be called when more paths are known."""
        self.offer_from(LocalPaths(Path()))

    def offer_from(self, paths: Paths) -> None:
        self._paths, self._search = paths, PathSearch(paths, self.refresh)

    def known(self) -> dict[str, str]:
        """All that may follow a slash. Commands come first, and win a shared name."""
        return {**self.commands, **self.prompts(), **self.commands}

    def offers(self, before: str, forced: bool) -> tuple[int, list[Choice[str]]]:
        """Where the word at the caret starts, and what could replace it. `forced` completes any
        word as a path."""
        if command := _COMMAND.match(before):
            named = (Choice(f"/{name} ", name, about) for name, about in self.known().items())
            fitting = [choice for choice in named if rank(command[1].lower(), choice.label)]
            return 0, [
                Choice(c.value, f"/{c.label}", c.detail) for c in ranked(fitting, command[1])
            ]
        near = max(0, len(before) - _REACH_CHARS)
        if mention := _MENTION.search(before, near):
            typed = mention[1] or mention[2] or ""
            listed = not typed or typed.startswith(("/", "~", "./", "../")) or typed.endswith("/")
            anywhere = [] if listed else self._search.best(typed.lower())
            paths = dict.fromkeys([*self._beside(typed), *anywhere])
            return mention.start(), [Choice(f"@{_quoted(path)}", path) for path in paths]
        if forced and (word := _LAST_WORD.search(before, near)):
            return word.start(), [Choice(_quoted(path), path) for path in self._beside(word[0])]
        return 0, []

    def _beside(self, typed: str) -> list[str]:
        """The names in the folder typed so far that go on as typed."""
        cut = typed.rfind("/") + 1
        folder, start = typed[:cut], typed[cut:].lower()
        fitting = (
            folder + name
            for key, name in self._paths.listing(folder)
            if key.startswith(start) and (start or key[0] != ".")
        )
        return list(itertools.islice(fitting, MAX_OFFERS))


def _quoted(path: str) -> str:
    """A folder is left open, so that completing can go on inside it."""
    quote = '"' * any(map(str.isspace, path))
    return f"{quote}{path}" if path.endswith("/") else f"{quote}{path}{quote} "
