"""What a call has changed, read from the call itself, so that no file has to be watched."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from dexter.guard.effects import Deletes, Runs, Writes
from dexter.guard.shell import effects_of
from dexter.system.jsontext import JsonObject

_CHANGING = re.compile(
    r"(?<![a-z])(?:install|reinstall|uninstall|upgrade|update|sync|tidy|vendor|download|add|remove"
    r"|ci|lock|venv|generate|regen\w*|gen|codegen|protoc|proto|migrat(?:e|ions)|makemigrations|seed"
    r"|setup|bootstrap|configure|cmake|init|build|rebuild|compile|clean|purge|prune|fix|write|fmt"
    r"|format|black|isort|gofmt|patch|up|start|restart|stop|p?kill|createdb|create|chmod|chown"
    r"|get|i|deps)(?![a-z])"
)
_ONLY_LOOKS = re.compile(r"--(?:check|dry-run|diff|help|version)\b|^\S*(?:test|jest)\b| test\b")
_GIT_CHANGES = "apply am restore revert pull merge rebase cherry-pick submodule config lfs mv clean"
_SCRIPT_WRITES = re.compile(r"\.write(?:_text|_bytes|FileSync)\(|\bopen\([^)\n]{0,200}['\"][wa]")
_LEAVES_THE_WORK = ("stash", "switch", "checkout", "bisect", "reset")


class Edit(Struct, frozen=True):
    """By a file tool."""

    path: str
    old: str
    new: str


class Step(Struct, frozen=True):
    """By the shell."""

    command: str
    written: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    other_tree: bool = False
    """It sets the work aside, so that a pass says nothing of it."""


Change = Edit | Step


def edits_of(name: str, arguments: JsonObject, before: str, cwd: Path, root: Path) -> list[Edit]:
    """Of a call that succeeded. `before` is the text that a `write` has replaced."""
    path = _named(cwd / str(arguments.get("path")), root)
    if name == "write":
        return [Edit(path, before, str(arguments.get("content")))]
    pairs = arguments.get("edits") or []
    return [Edit(path, str(pair.get("oldText")), str(pair.get("newText"))) for pair in pairs]


def steps_of(statements: tuple[str, ...], cwd: Path, root: Path) -> Iterator[Step]:
    """Most programs may change something. These are the statements that are meant to."""
    for statement in statements:
        effects = effects_of(statement, cwd, {})
        runs = [effect.words for effect in effects if isinstance(effect, Runs) and effect.changes]
        written = tuple(_named(e.path, root) for e in effects if isinstance(e, Writes))
        deleted = tuple(_named(e.path, root) for e in effects if isinstance(e, Deletes))
        written = tuple(path for path in written if not _is_scratch(path))
        if statement.startswith("cd "):
            cwd /= statement[3:].strip("'\"")
        elif written or deleted or any(map(_changing, runs)) or _SCRIPT_WRITES.search(statement):
            yield Step(statement, written, deleted, any(map(_leaves_the_work, runs)))


def only_reads(command: str, cwd: Path) -> bool:
    """When `grep` or `ls` fails, that is an answer."""
    effects = effects_of(command, cwd, {})
    return not any(
        effect.changes if isinstance(effect, Runs) else isinstance(effect, Writes | Deletes)
        for effect in effects
    )


def net(changes: list[Change]) -> list[Change]:
    """Without edits that were taken back."""
    kept: list[Change] = []
    for change in changes:
        if isinstance(change, Edit):
            if (undone := Edit(change.path, change.new, change.old)) in kept:
                kept.remove(undone)
                continue
        elif change.command.startswith(("git restore", "git checkout")):
            named = change.command.split()
            left = [old for old in kept if not (isinstance(old, Edit) and old.path in named)]
            if left != kept:
                kept = left
                continue
        if not isinstance(change, Edit) or change.old != change.new:
            kept.append(change)
    return kept


def _changing(words: tuple[str, ...]) -> bool:
    if words[0] == "git":
        return "".join(words[1:2]) in (*_GIT_CHANGES.split(), *_LEAVES_THE_WORK)
    line = " ".join(word for word in words if not re.search(r"\s|^-\w$", word))
    return bool(_CHANGING.search(line)) and not _ONLY_LOOKS.search(line)


def _leaves_the_work(words: tuple[str, ...]) -> bool:
    return words[0] == "git" and "".join(words[1:2]) in _LEAVES_THE_WORK and "--" not in words


def _named(path: Path, root: Path) -> str:
    path = Path(os.path.normpath(path))
    return str(path.relative_to(root) if path.is_relative_to(root) else path)


def _is_scratch(path: str) -> bool:
    return path.startswith(("/tmp/", "/var/", "/private/", "/dev/")) or path.endswith(".log")
