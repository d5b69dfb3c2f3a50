"""What may be read and written in the sandbox. Of the paths that are named, the innermost wins."""

import os
import re
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from pathlib import Path

from msgspec import Struct

from dexter.guard.effects import Deletes, Effect, Reads, Writes
from dexter.guard.places import Places, real, within
from dexter.guard.sandbox import caches, repository, sockets
from dexter.guard.settings import SandboxSettings
from dexter.system.paths import NEEDING_TRUST, PROJECT_DIR, Place, agent_dir

_SYSTEM_KEYS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-")
_PROCESS_MEMORY = re.compile(r"/proc/.+/(environ|mem)|/proc/kcore")


class Access(Enum):
    HIDDEN = auto()
    READ = auto()
    WRITE = auto()


class Layout(Struct, frozen=True):
    """The policy at one moment."""

    rules: dict[Path, Access]
    """Outer paths first. Each differs from what is around it, and the rest is `READ`."""
    placeholders: dict[Path, bytes | None]
    """What must exist to be guarded, with a content that means nothing; None for a folder."""

    def anchors(self, guarded: Iterable[Path]) -> set[Path]:
        """The writable folders above guarded paths. Were one renamed, the path could be refilled."""
        above = {folder for path in guarded for folder in path.parents}
        return {folder for folder in above if access(self.rules, folder) is Access.WRITE}


def access(rules: Mapping[Path, Access], path: Path) -> Access:
    return next((rules[p] for p in (path, *path.parents) if p in rules), Access.READ)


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
        hidden += Path("/etc/ssh").glob("ssh_host_*_key")
        readable += (real(Place.SPILL.path), *sockets.programs_among_them(entries))
        cached = [c for c in caches.prepared(places.home) if not any(within(c, h) for h in hidden)]

        rules = {places.home: Access.READ}
        rules |= dict.fromkeys((*places.temporary, *cached, *chosen), Access.WRITE)
        programs = [p for p in self.program_folders if not any(within(p, c) for c in chosen)]
        folders = [f for f in (places.cwd, *places.cwd.parents) if within(f, places.project)]
        trusted = [real(f / PROJECT_DIR / p.value[0]) for f in folders for p in NEEDING_TRUST]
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
        self._agent_folder, self._other_worktrees = real(agent_dir()), repository.others(places)

    def layout(self) -> Layout:
        """Git's folders are looked at anew each time, since a command can make one."""
        guarded, placeholders = repository.guarded(self.places)
        rules = dict(self._rules)
        _protect(rules, (*guarded, *placeholders, *self._other_worktrees))
        needed: dict[Path, Access] = {}
        for path in sorted(rules, key=lambda path: path.parts):
            if rules[path] is not access(needed, path):
                needed[path] = rules[path]
        placeholders[self._agent_folder] = None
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
                follows = path.name in ("", "..")
                path = real(path) if follows else real(path.parent) / path.name
                return self._against_change("deletes", path)
        return None

    def _against_change(self, verb: str, path: Path) -> str | None:
        rules = self.layout().rules
        if access(rules, path) is Access.WRITE:
            inner = (p for p in rules if verb == "deletes" and within(p, path) and p.exists())
            if not (kept := next((p for p in inner if rules[p] is not Access.WRITE), None)):
                return None
            path = kept
        if access(rules, path) is Access.HIDDEN:
            return self._reason(verb, path, "hides", "readable")
        if _innermost(path, rules) not in (None, self.places.home):
            return f"It {verb} {self.places.shown(path)}, which the sandbox keeps read-only"
        return self._reason(verb, path, "keeps read-only", "writable")

    def _reason(self, verb: str, path: Path, does: str, setting: str) -> str:
        shown = self.places.shown(path)
        return f"It {verb} {shown}, which the sandbox {does} unless sandbox.{setting} names it"


def _protect(rules: dict[Path, Access], paths: Iterable[Path]) -> None:
    rules |= {path: Access.READ for path in paths if access(rules, path) is Access.WRITE}


def _innermost(path: Path, among: Iterable[Path]) -> Path | None:
    return next((folder for folder in (path, *path.parents) if folder in among), None)
