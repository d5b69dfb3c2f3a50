"""The parts of a git folder that decide what a later git, outside the sandbox, runs."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dexter.guard.places import Places, real, within
from dexter.system import git

_MAX_CONFIG_BYTES = 4 * 1024 * 1024
_MAX_CONFIG_FILES = 100
# `commondir` can send git to another folder's config; this names its own folder.
_HERE = b"./\n"  # libgit2 would look for a bare dot in its working directory
_BLANKS = {"commondir": _HERE, "config.worktree": b"", "config": b"", "hooks": None}
_PATH_SETTING = re.compile(
    r'^[ \t]*(?:\[[^]\n]*\][ \t]*)?(hookspath|path|worktree)[ \t]*=((?:"[^"\n]*"|[^"#;\n])*)',
    re.IGNORECASE | re.MULTILINE,
)


def writable(places: Places) -> tuple[Path, ...]:
    """The git folders. A command may have written the `.git` file, so its target is checked."""
    if not places.git_folders:
        return ()
    own, shared = places.git_folders
    genuine = os.path.isdir(shared / "objects") and os.path.isfile(shared / "HEAD")
    return (own, shared) if genuine and shared in (own, own.parent.parent) else ()


def others(places: Places) -> list[Path]:
    """The git folders of other worktrees. The main checkout stays free to add one."""
    if not places.git_folders:
        return []
    own, shared = places.git_folders
    return list(shared.glob("worktrees/*")) if own == shared else [shared / "worktrees"]


def checkout_of(folder: Path) -> Path | None:
    """Where the linked worktree with this git folder lies."""
    with suppress(OSError, ValueError):
        if os.path.isfile(folder / "gitdir"):
            return real(folder / (folder / "gitdir").read_text().strip()).parent
    return None


def guarded(places: Places) -> tuple[list[Path], dict[Path, bytes | None]]:
    """What to guard if it exists, and what to guard in any case, with its blank content."""
    if not (folders := git.folders(places.project)):
        return [], {}
    own, shared = folders
    paths = [places.project / ".git"]
    blanks: dict[Path, bytes | None] = {own / "config.worktree": b"", own / "commondir": _HERE}
    if own != shared:
        blanks[own / "gitdir"] = b""
    user = Path(os.environ.get("XDG_CONFIG_HOME") or places.home / ".config")
    configs = [own / "config.worktree", places.home / ".gitconfig", user / "git/config"]
    configs.append(Path(os.environ.get("GIT_CONFIG_GLOBAL") or os.devnull))
    modules = [found for base in set(folders) for found in _submodules(base / "modules")]
    for folder in (shared, *modules):
        blanks |= {real(folder / name): blank for name, blank in _BLANKS.items()}
        configs.append(folder / "config")
    for config, key, value in _path_settings(configs):
        if key == "hookspath":
            hooks = real(places.project / value)
            if within(hooks, shared) or not within(hooks, places.project):
                blanks[hooks] = None
        else:
            paths.append(config.parent / value / (".git" if key == "worktree" else ""))
    return [real(path) for path in (*paths, *configs) if os.path.isfile(path)], blanks


def _submodules(folder: Path) -> Iterator[Path]:
    """A submodule's name may hold slashes, and it may have submodules itself."""
    for parent, names, files in os.walk(folder):
        if "HEAD" in files and "objects" in names:
            yield Path(parent)
            names[:] = {"modules"}.intersection(names)


def _path_settings(configs: list[Path]) -> Iterator[tuple[Path, str, str]]:
    """Through includes, whatever their conditions. To guard a path too many does no harm."""
    pending, seen = list(configs), set[Path]()
    while pending and len(seen) < len(configs) + _MAX_CONFIG_FILES:
        config = pending.pop(0)
        if config in seen or not os.path.isfile(config):
            continue
        seen.add(config)
        with suppress(OSError), config.open("rb") as file:
            for key, raw in _PATH_SETTING.findall(os.fsdecode(file.read(_MAX_CONFIG_BYTES))):
                value = os.path.expanduser(raw.strip().replace('"', "").replace("\0", ""))
                yield config, key.lower(), value
                if key.lower() == "path":
                    pending.append(config.parent / value)
