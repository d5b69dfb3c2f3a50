"""What a shell knows at some point of a script, and what has been found so far."""

from collections.abc import Mapping
from pathlib import Path

from dexter.guard.effects import Effect, Runs
from dexter.guard.shell.marks import NAME, UNKNOWN, Word
from dexter.system.machine import Machine

MAX_STEPS = 20_000
"""Words and commands looked at in one script, each turn of a loop counted."""
MAX_FOLDERS = 8
"""Working folders that a script may be in at one point."""
TOO_LONG = "is too long to check"
TOO_DEEP = "is nested too deeply to check"
_NUMBERS = ("$", "!", "?", "#", "RANDOM", "SECONDS", "BASHPID", "PPID", "UID", "EPOCHSECONDS")
# With the variables that are already exported, these change what later commands do.
_STEERING = ("PATH", "CDPATH", "GLOBIGNORE", "BASH", "PS4", "ENV", "EXECIGNORE", "HOME")


class Unreadable(Exception):
    """The script cannot be followed. The message comes after "it"."""


class Findings:
    def __init__(self, start: str, machine: Machine) -> None:
        self.machine = machine
        self.start = start
        """The first working folder."""
        self.effects: dict[Effect, None] = {}
        self.programs: set[str] = set()
        self.scripts: list[Path] = []
        """The files that are executed."""
        self.links: dict[Path, Path] = {}
        """The symlinks that the script makes, which are not on disk yet."""
        self.listed = 0
        """Folder entries looked at for globs."""
        self._steps = 0

    def add(self, effect: Effect) -> None:
        self.effects[effect] = None

    def step(self, count: int = 1) -> None:
        self._steps += count
        if self._steps > MAX_STEPS:
            raise Unreadable(TOO_LONG)


class Scope:
    def __init__(
        self,
        env: Mapping[str, str],
        folders: tuple[str, ...],
        variables: dict[str, list[Word]],
        machine: Machine,
    ) -> None:
        self.env, self.variables, self.machine = env, variables, machine
        self.folders = folders
        """Every working folder that it may be in. One that is not known is `UNKNOWN`."""
        self.if_cd_failed: tuple[str, ...] = ()
        self.previous: tuple[str, ...] = (UNKNOWN,)
        self.pushed: tuple[tuple[str, ...], ...] = ()
        self.piped = False
        """Its input is another command's output."""

    def copy(self) -> "Scope":
        other = Scope(self.env, self.folders, dict(self.variables), self.machine)
        other.previous, other.pushed, other.piped = self.previous, self.pushed, self.piped
        return other

    @property
    def cwd(self) -> str:
        return self.folders[0] if len(self.folders) == 1 else UNKNOWN

    def get(self, name: str) -> list[Word] | None:
        """The elements of a variable, or None if it is not set."""
        if name.isdigit() and name != "0" and "@" in self.variables:
            return self.variables["@"][int(name[:9]) - 1 :][:1] or None
        if name in self.variables:
            return self.variables[name]
        if name in _NUMBERS:
            return [Word(f"${name}", NAME)]
        value = self.cwd if name == "PWD" else self.env.get(name)
        return None if value is None else [Word(f"${name}", value)]

    def value(self, name: str, default: str = UNKNOWN) -> str:
        return (self.get(name) or [Word.of(default)])[0].value

    def assign(self, name: str, elements: list[Word], findings: Findings) -> None:
        self.variables[name] = elements
        if name in self.env or name.startswith(_STEERING):
            findings.add(Runs(("export", name)))

    def forget(self, name: str, findings: Findings) -> None:
        self.assign(name, [Word(f"${name}", UNKNOWN)], findings)

    def may_be_in(self, folders: tuple[str, ...]) -> None:
        both = tuple(dict.fromkeys(self.folders + folders))
        self.folders = both if len(both) <= MAX_FOLDERS else (UNKNOWN,)

    def may_hold(self, variables: dict[str, list[Word]]) -> None:
        for name, other in variables.items():
            if (mine := self.variables.setdefault(name, other)) != other:
                numbers = all(w.value.replace(NAME, "0").isdigit() for w in (*mine, *other))
                self.variables[name] = [Word(f"${name}", NAME if numbers else UNKNOWN)]

    def merge(self, other: "Scope") -> None:
        """Allow for the script having taken another branch."""
        self.may_be_in(other.folders)
        self.may_hold(other.variables)
