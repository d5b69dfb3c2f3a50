"""What a call changes. Only the files that it names are looked at, never the whole project."""

import os
import re
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.guard.effects import Deletes, Runs, Writes
from dexter.guard.shell import effects_of

MAX_FILE_BYTES = 256 * 1024
"""Of a larger file, only the size and the time are compared."""
MAX_FILES = 50
"""For one call."""
_CHANGING = re.compile(
    r"(?<![a-z])(?:install|reinstall|uninstall|upgrade|update|sync|tidy|vendor|download|add|remove"
    r"|ci|lock|venv|generate|regen\w*|gen|codegen|protoc|proto|migrat(?:e|ions)|makemigrations|seed"
    r"|setup|bootstrap|configure|cmake|init|build|rebuild|compile|clean|purge|prune|fix|write|fmt"
    r"|format|black|isort|gofmt|patch|up|start|restart|stop|p?kill|createdb|create|chmod|chown"
    r"|get|i|deps)(?![a-z])"
)
_ONLY_LOOKS = re.compile(r"--(?:check|dry-run|diff|help|version)\b|^\S*(?:test|jest)\b| test\b")
_GIT_CHANGES = "apply am restore revert pull merge rebase cherry-pick submodule config lfs mv clean"
_LEAVES_THE_WORK = ("stash", "switch", "checkout", "bisect", "reset")
_SCRIPT_WRITES = re.compile(r"\.write(?:_text|_bytes|FileSync)\(|\bopen\([^)\n]{0,200}['\"][wa]")
_QUOTED_NAME = re.compile(r"""['"]([\w./-]{1,200}\.\w{1,9})['"]""")


class Edit(Struct, frozen=True):
    """A file's whole text before and after. None means that it is not there."""

    path: str
    old: str | None
    new: str | None
    command: str = ""
    """Empty if a file tool made it."""


class Step(Struct, frozen=True):
    """A command that is meant to change what it does not name, such as an install."""

    command: str
    other_tree: bool = False
    """It sets the work aside, so that a pass says nothing of it."""


Change = Edit | Step


class Intent:
    """What a call is about to change, with the files as they are before it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: dict[Path, tuple[str | None, str]] = {}
        self.steps: list[Step] = []
        self.statements: set[str] = set()
        """Those that change something."""

    def add_file(self, path: Path, command: str = "") -> None:
        path = Path(os.path.normpath(path))
        if len(self._files) < MAX_FILES and path not in self._files:
            self._files[path] = _content(path), command

    def add_statements(self, statements: Sequence[str], cwd: Path) -> None:
        for statement in statements:
            if statement.startswith("cd "):
                cwd /= os.path.expanduser(statement[3:].strip("'\""))
                continue
            effects = effects_of(statement, cwd, {"HOME": str(Path.home())})
            runs = [e.words for e in effects if isinstance(e, Runs) and e.changes]
            paths = [e.path for e in effects if isinstance(e, Writes | Deletes)]
            if _SCRIPT_WRITES.search(statement):
                paths += [cwd / name for name in _QUOTED_NAME.findall(statement)]
            if changing := any(map(_changing, runs)):
                self.steps.append(Step(statement, any(map(_leaves_the_work, runs))))
            if changing or paths:
                self.statements.add(statement)
            for path in paths:
                self.add_file(path, statement)

    def edits(self) -> list[Edit]:
        """Once the call has run."""
        root = self._root
        return [
            Edit(str(path.relative_to(root) if path.is_relative_to(root) else path), old, new, by)
            for path, (old, by) in self._files.items()
            if (new := _content(path)) != old
        ]


def only_reads(command: str, cwd: Path) -> bool:
    """When `grep` or `ls` fails, that is an answer."""
    return not any(
        effect.changes if isinstance(effect, Runs) else isinstance(effect, Writes | Deletes)
        for effect in effects_of(command, cwd, {})
    )


def net(changes: Iterable[Change]) -> list[Change]:
    """One edit for each file, and none for a file that is as it was."""
    edits: dict[str, Edit] = {}
    steps: dict[Step, None] = {}
    for change in changes:
        if isinstance(change, Edit):
            edits[change.path] = replace(change, old=edits.get(change.path, change).old)
        elif change.command.startswith(("git restore", "git checkout")) and (
            undone := edits.keys() & change.command.split()
        ):
            edits = {path: edit for path, edit in edits.items() if path not in undone}
        else:
            steps[change] = None
    return [*steps, *(edit for edit in edits.values() if edit.old != edit.new)]


def _content(path: Path) -> str | None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # reading a pipe could take for ever
            return "\0"
        if status.st_size > MAX_FILE_BYTES:
            return f"\0{status.st_size} {status.st_mtime_ns}"
        return path.read_bytes().decode(errors="replace")
    except (OSError, ValueError):
        return None


def _changing(words: tuple[str, ...]) -> bool:
    if words[0] == "git":
        return "".join(words[1:2]) in (*_GIT_CHANGES.split(), *_LEAVES_THE_WORK)
    if words[0] in ("sed", "perl", "cat", "tee", "echo", "printf", "cp", "mv", "rm", "touch"):
        return False  # their files show what they did
    line = " ".join(word for word in words if not re.search(r"\s|^-\w$", word))
    return bool(_CHANGING.search(line)) and not _ONLY_LOOKS.search(line)


def _leaves_the_work(words: tuple[str, ...]) -> bool:
    return words[0] == "git" and "".join(words[1:2]) in _LEAVES_THE_WORK and "--" not in words
