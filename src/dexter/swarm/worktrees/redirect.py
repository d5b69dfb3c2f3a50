"""Makes a Python import a worktree's code wherever it would have imported the checkout's.

The text of this file is run at the start of the user's interpreters. So it imports nothing of ours,
and keeps to what Python 3.7 has.
"""

from __future__ import annotations

import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_NOT_PROJECT_CODE = {"site-packages", "dist-packages", ".git"}


class Redirect:
    """A finder that corrects the answers of those after it, whichever tool installed them."""

    def __init__(self, checkouts: list[str], worktree: str) -> None:
        self._checkouts = [checkout + os.sep for checkout in checkouts]
        self._worktree = worktree + os.sep
        library = os.path.dirname(os.path.dirname(os.path.realpath(os.__file__))) + os.sep
        self._staying = (self._worktree, library)  # a conda environment may lie in the checkout

    def moved(self, path: str) -> str:
        real = os.path.realpath(path) + os.sep
        for checkout in self._checkouts:
            if real.startswith(checkout) and not real.startswith(self._staying):
                rest = real[len(checkout) :]
                if _NOT_PROJECT_CODE.isdisjoint(rest.split(os.sep)):
                    return os.path.normpath(self._worktree + rest)
        return path

    def entries(self, folders: list[str]) -> list[str]:
        """setuptools marks an entry that names a finder, or a tree of links to the real files."""
        return [f if "__editable__" in f or not f else self.moved(f) for f in folders]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                return self._corrected(spec)
        return None

    def _corrected(self, spec: ModuleSpec) -> ModuleSpec | None:
        if not (spec.has_location and spec.origin):
            folders = list(spec.submodule_search_locations or ())
            moved = self.entries(folders)
            if moved != folders:
                spec.submodule_search_locations = moved
            return spec
        file = self.moved(spec.origin)
        if file == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        stem = os.path.dirname(file) if file.endswith("__init__.py") else os.path.splitext(file)[0]
        for candidate in (file, os.path.join(stem, "__init__.py"), stem + ".py"):
            if os.path.isfile(candidate):
                return spec_from_file_location(spec.name, candidate)
        cause = f"No module named {spec.name!r} in the worktree ({file} is missing)"
        raise ModuleNotFoundError(cause, name=spec.name)


def redirect(checkouts: list[str], worktree: str) -> None:
    finder = Redirect(checkouts, worktree)
    sys.path[:] = finder.entries(sys.path)
    sys.meta_path.insert(0, finder)


def inherit(checkouts: list[str], worktree: str, packages: str) -> None:
    """In a layer: add the packages of the environment under it."""
    if packages not in sys.path:  # `site` goes through a virtual environment twice
        site.addsitedir(packages)
        redirect(checkouts, worktree)


def customize(checkouts: list[str], worktree: str, folder: str) -> None:
    """As `sitecustomize` in `folder`: first run the one that it hides."""
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
        redirect(checkouts, worktree)
