"""What can be learnt of a git checkout from disk, without starting a process. Portable."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_BRANCH = "ref: refs/heads/"
_SHORT_HASH_CHARS = 7


def top(folder: Path) -> Path | None:
    """The root of the checkout that holds `folder`."""
    return next((path for path in (folder, *folder.parents) if _is_checkout(path)), None)


def tops(folders: Sequence[Path]) -> list[Path | None]:
    return [top(folder) for folder in folders]


def project(cwd: Path) -> Path:
    """The checkout that holds `cwd`, else `cwd`. A repository of dotfiles in `~` does not count."""
    found, home = top(cwd), Path.home().resolve()
    return found if found and found not in (home, *home.parents) else cwd


def folders(checkout: Path) -> tuple[Path, Path] | None:
    """The checkout's own git folder, and the one that it shares with linked worktrees."""
    with suppress(OSError, ValueError, RuntimeError):  # the last for a loop of links
        own = checkout / ".git"
        if own.is_file():  # a linked worktree or a submodule
            own = checkout / own.read_text().replace("gitdir:", "", 1).strip()
        pointer = own / "commondir"
        shared = own / pointer.read_text().strip() if pointer.exists() else own
        return own.resolve(strict=True), shared.resolve()
    return None


def current_branch(folder: Path) -> str:
    """Or the start of a detached commit's hash, or nothing."""
    with suppress(OSError, ValueError):
        if found := folders(top(folder) or folder):
            head = (found[0] / "HEAD").read_text().strip()
            on_branch = head.startswith(_BRANCH)
            name = head[len(_BRANCH) :] if on_branch else head[:_SHORT_HASH_CHARS]
            return "" if name == ".invalid" else name  # the reftable format keeps it elsewhere
    return ""


def is_unborn(checkout: Path) -> bool:
    """Whether its branch is sure to have no commit."""
    with suppress(OSError, ValueError):
        if found := folders(checkout):
            head, packed = (found[0] / "HEAD").read_text().strip(), found[1] / "packed-refs"
            ref = head.replace("ref: ", "", 1)
            if ref == head or (found[1] / ref).exists() or (found[1] / "reftable").exists():
                return False
            return not packed.exists() or f" {ref}\n".encode() not in packed.read_bytes()
    return False


def _is_checkout(path: Path) -> bool:
    with suppress(OSError):
        return (path / ".git").is_file() or (path / ".git" / "HEAD").exists()
    return False
