"""What may be read and written in the sandbox. Of the paths that are named, the innermost wins."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from dexter.guard.effects import Deletes, Effect, Reads, Visits, Writes
from dexter.guard.places import Places, real, real_entry, within
from dexter.guard.sandbox import caches, repository, sockets
from dexter.guard.settings import SandboxSettings
from dexter.system.paths import NEEDING_TRUST, PROJECT_DIR, Place, agent_dir

_SYSTEM_KEYS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-")
_PROCESS_MEMORY = re.compile(r"/proc/.+/(environ|mem)|/proc/kcore")
# The rest of the agent folder is hidden as a whole: a mount on auth.json alone would be lost when
# a renewed key replaces the file.
_READABLE_PLACES = (
    Place.SPILL,
    Place.SESSIONS,
    Place.SUBAGENTS,
    Place.EXTENSIONS,
    Place.SKILLS,
    Place.LEARNT_SKILLS,
    Place.PACKAGES,
)
_TRUSTED_NAMES = {Path(place.value[0]).name for place in NEEDING_TRUST}


class Access(Enum):
    HIDDEN = auto()
    READ = auto()
    WRITE = auto()


class Layout(Struct, frozen=True):
    """The policy at one moment."""

    rules: dict[Path, Access]
    """Outer paths first. Each differs from what is around it, and the rest is `READ`."""
    placeholders: dict[Path, bytes | None]
    """What must exist to be mounted, with a content that means nothing; None for a folder."""

    def anchors(self, guarded: Iterable[Path]) -> set[Path]:
        """The writable folders above guarded paths. Renaming one would free the path."""
        above = {folder for path in guarded for folder in _upwards(path)[1:]}
        return {folder for folder in above if access(self.rules, folder) is Access.WRITE}


def access(rules: Mapping[Path, Access], path: Path) -> Access:
    return next((rules[p] for p in _upwards(path) if p in rules), Access.READ)


class Policy:
    def __init__(self, places: Places, settings: SandboxSettings) -> None:
        self.places, self.network = places, settings.network
        entries = [Path(entry) for entry in os.get_exec_path() if entry.startswith("/")]
        self.program_folders = [real(entry) for entry in entries]
        writable, readable, hidden = (
            [real(places.project / os.path.expanduser(name)) for name in names]
            for names in (settings.writable, settings.readable, settings.hidden)
        )
        chosen = [places.project, *repository.writable(places), *writable]
        hidden += (*places.credentials, *map(Path, _SYSTEM_KEYS), *sockets.powerful(places))
        hidden.append(agent_folder := real(agent_dir()))
        hidden += Path("/etc/ssh").glob("ssh_host_*_key")
        readable += (real(place.path) for place in _READABLE_PLACES)
        readable += sockets.programs_among_them(entries)
        cached = [c for c in caches.folders(places.home) if not any(within(c, h) for h in hidden)]

        rules = dict.fromkeys((places.home, *places.lenders), Access.READ)
        rules |= dict.fromkeys((*places.temporary, *cached, *chosen), Access.WRITE)
        programs = [p for p in self.program_folders if not any(within(p, c) for c in chosen)]
        folders = [f for f in (places.cwd, *places.cwd.parents) if within(f, places.project)]
        self._own_folders = [real(folder / PROJECT_DIR) for folder in folders]
        trusted = [real(folder / name) for folder in self._own_folders for name in _TRUSTED_NAMES]
        _protect(rules, (*places.protected, *trusted, *(p for p in programs if p not in rules)))
        shown = {path: access(rules, path) for path in readable}
        concealing = {path for path in hidden if path not in shown}
        # What is only guarded against writing must not shine through a hidden folder.
        self._rules = {
            path: allowed
            for path, allowed in rules.items()
            if allowed is Access.WRITE or _innermost(path, {*concealing, *chosen}) not in concealing
        }
        self._rules |= dict.fromkeys(concealing, Access.HIDDEN) | shown
        self._caches, self._earlier_worktrees = cached, set(repository.others(places))
        with suppress(OSError):  # it must be there to be hidden
            agent_folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def layout(self) -> Layout:
        """Git's folders are looked at anew each time, since a command can make one."""
        guarded, placeholders = repository.guarded(self.places)
        rules = dict(self._rules)
        # An empty project stays empty, or `git clone URL .` and its kind would refuse it.
        own = [folder for folder in self._own_folders if any(_entries(folder.parent))]
        inside = (
            entry for folder in own for entry in _entries(folder) if not os.path.islink(entry)
        )
        rules |= {entry: Access.WRITE for entry in inside if self.writable(entry)}
        placeholders |= dict.fromkeys(own)
        _protect(rules, (*guarded, *placeholders, *self._other_worktrees()))
        needed: dict[Path, Access] = {}
        for path in sorted(rules, key=lambda path: path.parts):
            if rules[path] is not access(needed, path):
                needed[path] = rules[path]
        placeholders |= dict.fromkeys(self._caches)
        return Layout(needed, {p: blank for p, blank in placeholders.items() if p in needed})

    def writable(self, path: Path) -> bool:
        return access(self._rules, path) is Access.WRITE

    def refusal(self, effect: Effect) -> str | None:
        match effect:
            case Reads(path):
                path = real(path)
                if _PROCESS_MEMORY.fullmatch(str(path)):
                    return f"It reads {path}, which the sandbox hides"
                if access(self._rules, path) is Access.HIDDEN:
                    return self._reason("reads", path, "hides", "readable")
            case Writes(path) if real(path) != Path(os.devnull):
                return self._against_change("writes", real(path))
            case Deletes(path):
                return self._against_change("deletes", real_entry(path))
            case Visits(origin) if not self.network:
                return f"It reaches {origin}, and the sandbox has the network off"
            case _:
                pass
        return None

    def _other_worktrees(self) -> Iterator[Path]:
        """A new one in a writable place may be a command's own, which must stay usable."""
        for folder in repository.others(self.places):
            if folder in self._earlier_worktrees or not (
                (checkout := repository.checkout_of(folder)) and self.writable(checkout)
            ):
                yield folder

    def _against_change(self, verb: str, path: Path) -> str | None:
        rules = self.layout().rules
        if access(rules, path) is Access.WRITE:
            inner = (
                p for p in rules if verb == "deletes" and within(p, path) and os.path.exists(p)
            )
            if not (kept := next((p for p in inner if rules[p] is not Access.WRITE), None)):
                return None
            path = kept
        if access(rules, path) is Access.HIDDEN:
            return self._reason(verb, path, "hides", "readable")
        if _innermost(path, rules) not in (None, self.places.home, *self.places.lenders):
            return f"It {verb} {self.places.shown(path)}, which the sandbox keeps read-only"
        return self._reason(verb, path, "keeps read-only", "writable")

    def _reason(self, verb: str, path: Path, does: str, setting: str) -> str:
        shown = self.places.shown(path)
        return f"It {verb} {shown}, which the sandbox {does} unless sandbox.{setting} names it"


@lru_cache(1024)
def _upwards(path: Path) -> tuple[Path, ...]:
    """It, and the folders above it. Making them anew is most of what a layout would cost."""
    return (path, *path.parents)


def _entries(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from map(Path, entries)


def _protect(rules: dict[Path, Access], paths: Iterable[Path]) -> None:
    rules |= {path: Access.READ for path in paths if access(rules, path) is Access.WRITE}


def _innermost(path: Path, among: Iterable[Path]) -> Path | None:
    return next((folder for folder in _upwards(path) if folder in among), None)
