"""Git."""

from contextlib import suppress
from pathlib import Path

_BRANCH = "ref: refs/heads/"
_SHORT_HASH_CHARS = 7


def current_branch(folder: Path) -> str:
    """Or the start of a detached commit's hash, or nothing. Read from disk, to start no process."""
    with suppress(OSError, ValueError, StopIteration):
        store = next(
            path / ".git" for path in (folder, *folder.parents) if (path / ".git").exists()
        )
        if store.is_file():  # a linked worktree or a submodule
            store = store.parent / store.read_text().removeprefix("gitdir:").strip()
        head = (store / "HEAD").read_text().strip()
        name = head.removeprefix(_BRANCH) if head.startswith(_BRANCH) else head[:_SHORT_HASH_CHARS]
        return "" if name == ".invalid" else name  # the reftable format keeps it elsewhere
    return ""
