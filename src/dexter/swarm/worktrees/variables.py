"""The environment in which a worktree's commands find its code, and never the checkout's."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from dexter.swarm.worktrees.moving import Move
from dexter.swarm.worktrees.venvs import is_venv, layer_over, redirecting_source

_LISTS_OF_CODE = ("PATH", "LIB")
_UNCHANGED = ("HOME", "TMPDIR", "XDG_", "DEXTER_", "GIT_", "CONDA_")
# With these, git or uv would change the checkout's index or environment.
_REMOVED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "UV_PROJECT_ENVIRONMENT")


def redirected(environment: Mapping[str, str], move: Move, own: Path) -> dict[str, str | None]:
    """What these refer to is put in the empty folder `own`."""
    layers: dict[Path, Path] = {}

    def layer(venv: Path) -> Path:
        if (found := venv.resolve()) not in layers:
            layers[found] = own / f"venv{len(layers)}"
            layer_over(venv, layers[found], move)
        return layers[found]

    def programs(entry: str) -> Iterator[str]:
        folder = Path(entry)
        if os.path.isdir(folder.parent / "conda-meta"):
            yield entry
        elif folder.is_absolute() and folder.name == "bin" and is_venv(folder.parent):
            yield from [str(move.moved(folder.parent) / "bin")] * move.applies(folder.parent)
            yield str(layer(folder.parent) / "bin")
        else:
            yield _moved(entry, move)

    changes: dict[str, str | None] = {}
    for name, value in environment.items():
        moved = os.pathsep.join(_moved(entry, move) for entry in value.split(os.pathsep))
        wanted = name.endswith(_LISTS_OF_CODE) or os.path.exists(moved)
        if moved != value and wanted and not name.startswith(_UNCHANGED):
            changes[name] = moved
    entries = environment.get("PATH", os.defpath).split(os.pathsep)
    changes["PATH"] = os.pathsep.join(folder for entry in entries for folder in programs(entry))
    if (active := _active_venv(environment)) and is_venv(active):
        # Set-up may make the worktree's own, and installers must then be free to find it.
        changes["VIRTUAL_ENV"] = None if move.applies(active) else str(layer(active))

    # This reaches the interpreters that have no layer: conda's, or one named by its path.
    (hook := own / "python").mkdir()
    (hook / "sitecustomize.py").write_bytes(redirecting_source(move, "customize", str(hook)))
    others = changes.get("PYTHONPATH") or environment.get("PYTHONPATH")
    changes["PYTHONPATH"] = os.pathsep.join(filter(None, (str(hook), others)))
    return changes | dict.fromkeys(_REMOVED)


def with_own_venv(environment: Mapping[str, str], move: Move) -> dict[str, str]:
    """After set-up: the worktree's counterpart of the active environment, if it has one."""
    active = _active_venv(environment)
    found = active and move.applies(active) and is_venv(move.moved(active))
    return {"VIRTUAL_ENV": str(move.moved(active))} if active and found else {}


def _active_venv(environment: Mapping[str, str]) -> Path | None:
    name = environment.get("VIRTUAL_ENV", "")
    return Path(name) if os.path.isabs(name) else None


def _moved(entry: str, move: Move) -> str:
    return str(move.moved(Path(entry))) if move.applies(Path(entry)) else entry
