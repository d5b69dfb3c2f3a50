"""Walks as rignore does, on a machine that has only the standard library. Portable."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_TOKEN = re.compile(r"(?:^|(?<=/))\*\*(?:/|$)|\*+|\\.|\[[!^]?\]?[^\]]*\]|.", re.DOTALL)
_MEANINGS = {"**/": "(?:.*/)?", "?": "[^/]"}
_EXCLUDES_FILE = re.compile(r'^\s*excludesfile\s*=\s*"?(.*?)"?\s*$', re.IGNORECASE | re.MULTILINE)


class _Rule(NamedTuple):
    pattern: re.Pattern[str]
    """For whole paths."""
    ignores: bool
    only_folders: bool


class _Rules(NamedTuple):
    """The last that matches decides, and those of `.ignore` come after git's."""

    git: list[_Rule]
    own: list[_Rule]

    def entering(self, folder: Path) -> "_Rules":
        git = self.git
        if os.path.exists(folder / ".git"):  # nothing above a repository counts in it
            git = _read(_users_file(), folder) + _read(folder / ".git/info/exclude", folder)
        git = git + _read(folder / ".gitignore", folder)
        return _Rules(git, self.own + _read(folder / ".ignore", folder))

    def ignore(self, path: str, is_folder: bool) -> bool:
        for rules in (self.own, self.git):
            for rule in reversed(rules):
                if (is_folder or not rule.only_folders) and rule.pattern.fullmatch(path):
                    return rule.ignores
        return False


def walk(root: Path) -> Iterator[Path]:
    real = root.resolve()
    rules = _Rules(_read(_users_file(), real), [])
    for folder in reversed(real.parents):
        rules = rules.entering(folder)
    pending = [(root, real, rules)]
    while pending:
        given, folder, rules = pending.pop()
        rules = rules.entering(folder)
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if entry.name != ".git" and not rules.ignore(entry.path, is_folder):
                    yield given / entry.name
                    if is_folder:
                        pending.append((given / entry.name, Path(entry.path), rules))


def _users_file() -> Path:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    named = _EXCLUDES_FILE.search(_text(Path.home() / ".gitconfig") + _text(folder / "config"))
    return Path(os.path.expanduser(named[1])) if named else folder / "ignore"


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            return path.read_text("utf-8-sig", "surrogateescape") + "\n"
    return ""


def _read(path: Path, folder: Path) -> list[_Rule]:
    rules = []
    for line in _text(path).split("\n"):
        line = line if line.endswith("\\ ") else line.rstrip()
        ignores = not line.startswith("!")
        glob = (line if ignores else line[1:]).rstrip("/")
        if glob and not line.startswith("#"):
            glob = glob.lstrip("/") if "/" in glob else f"**/{glob}"
            pattern = re.escape(os.path.join(folder, "")) + _TOKEN.sub(_translated, glob)
            with suppress(re.error):
                rules.append(_Rule(re.compile(pattern, re.DOTALL), ignores, line.endswith("/")))
    return rules


def _translated(found: re.Match[str]) -> str:
    token = found[0]
    if token == "**" and f"/{found.string}".endswith("/**") and found.end() == len(found.string):
        return ".+"
    if token in _MEANINGS or token.startswith("*"):
        return _MEANINGS.get(token, "[^/]*")
    if token.startswith("[") and len(token) > 2:
        negated = token[1] in "!^"
        members = re.escape(token[1 + negated : -1]).replace("\\-", "-")
        return f"(?!/)[{'^' * negated}{members}]"
    return re.escape(token[-1])
