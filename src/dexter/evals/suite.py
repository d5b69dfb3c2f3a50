"""Tasks on disk: a prompt, a repository to start from, a hidden check and a reference solution."""

import os
import shutil
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from dexter.system.errors import InputError, LaterVersion
from dexter.system.frontmatter import read_frontmatter
from dexter.system.text import listed

TASK_VERSION = 1
BUNDLED = Path(__file__).with_name("tasks")
MEMORY_TAG = "memory"
MAX_TASKS = 1000
TASK_FILE, START, CHECK, SOLUTION, PATCH = "task.md", "start", "check", "solution", "solution.patch"
_MAX_MINUTES = 24 * 60


class _Version(Struct, frozen=True, kw_only=True):
    version: int = TASK_VERSION


class _Fields(_Version, frozen=True, forbid_unknown_fields=True):
    check: str
    tags: list[str] | str = []
    minutes: Annotated[float, Meta(gt=0, le=_MAX_MINUTES)] = 15
    before: list[str] | str = []


class EvalTask(Struct, frozen=True):
    folder: Path
    prompt: str
    check: str
    """A shell command. `$CHECK` names a copy of the hidden files."""
    tags: tuple[str, ...]
    seconds: float
    """For each session of the agent."""
    before: tuple[str, ...]
    """Prompts of earlier sessions, in the same repository and home."""

    @property
    def name(self) -> str:
        return self.folder.name


def read_task(folder: Path) -> EvalTask:
    path = folder / TASK_FILE
    if read_frontmatter(path, _Version)[0].version > TASK_VERSION:
        raise LaterVersion(path)
    fields, prompt = read_frontmatter(path, _Fields)
    if not prompt:
        raise InputError(f"{path} has no prompt; write it below the frontmatter.")
    if not ((folder / SOLUTION).is_dir() or (folder / PATCH).is_file()):
        raise InputError(f"{folder} has no reference solution; add {SOLUTION}/ or {PATCH}.")
    tags = fields.tags.split(",") if isinstance(fields.tags, str) else fields.tags
    before = [fields.before] if isinstance(fields.before, str) else fields.before
    clean = tuple(tag.strip().lower() for tag in tags)
    return EvalTask(folder, prompt, fields.check, clean, fields.minutes * 60, tuple(before))


def read_suites(suites: Iterable[Path]) -> list[EvalTask]:
    """A suite is a folder of tasks, or one task."""
    folders: dict[str, Path] = {}
    for suite in suites:
        found = [suite / TASK_FILE] if (suite / TASK_FILE).is_file() else _task_files(suite)
        if not found:
            raise InputError(f"{suite} holds no task; each is a folder with a {TASK_FILE}.")
        for folder in (path.parent for path in found):
            if (other := folders.setdefault(folder.name, folder)) != folder:
                raise InputError(f"{other} and {folder} have the same name; rename one.")
    if len(folders) > MAX_TASKS:
        raise InputError(f"There are over {MAX_TASKS:,} tasks; split the suite.")
    return list(map(read_task, folders.values()))


def _task_files(suite: Path) -> list[Path]:
    return sorted(suite.glob(f"[!.]*/{TASK_FILE}"))


def chosen(tasks: Sequence[EvalTask], patterns: Sequence[str]) -> list[EvalTask]:
    """Those with a name or tag that a pattern matches. Our own tasks about memory would favour
    Dexter, so they run only when they are asked for."""
    if not patterns:
        return [t for t in tasks if t.folder.parent != BUNDLED or MEMORY_TAG not in t.tags]

    def matches(task: EvalTask, pattern: str) -> bool:
        return any(fnmatchcase(word, pattern.lower()) for word in (task.name.lower(), *task.tags))

    for pattern in patterns:
        if not any(matches(task, pattern) for task in tasks):
            tags = listed(sorted({tag for task in tasks for tag in task.tags}), 10) or "none"
            raise InputError(
                f"No task has the name or tag {pattern!r}; the tags are {tags}, and --list shows "
                "the names."
            )
    return [task for task in tasks if any(matches(task, pattern) for pattern in patterns)]


def copy_over(source: Path, target: Path) -> None:
    """Links stay links, so nothing outside a task is read. Installers compile any Python that they
    find, and a stale bytecode file could stand in for a source of the same size and time."""
    target.mkdir(parents=True, exist_ok=True)
    if os.path.isdir(source):
        left_out = shutil.ignore_patterns("__pycache__", ".git")
        shutil.copytree(source, target, True, left_out, shutil.copy, dirs_exist_ok=True)
