"""From a path in a checkout to the same path in its worktree."""

from pathlib import Path

from msgspec import Struct

from dexter.guard.places import real, within


class Move(Struct, frozen=True):
    checkouts: tuple[Path, ...]
    worktree: Path

    def applies(self, path: Path) -> bool:
        return self.moved(path) != path

    def moved(self, path: Path) -> Path:
        """Any other path is given back. A checkout may be named through a link."""
        if not path.is_absolute() or within(real(path), self.worktree):
            return path
        for form in (real(path.parent) / path.name, real(path)):
            for checkout in self.checkouts:
                if within(form, checkout) and not within(form, checkout / ".git"):
                    return self.worktree / form.relative_to(checkout)
        return path
