"""The guards' part of settings.json."""

from typing import Literal, get_args

from msgspec import Struct

from dexter.guard.rules import parse_rule

Mode = Literal["read-only", "ask", "auto", "unrestricted"]
MODES: tuple[Mode, ...] = get_args(Mode)
"""From the strictest to the loosest."""


def stricter(mode: Mode, other: Mode | None) -> Mode:
    return min(mode, other or mode, key=MODES.index)


class PermissionSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt field is an error, since a ban that is ignored does harm."""

    mode: Mode = "auto"
    """What runs without approval, as `--permissions`."""
    allow: tuple[str, ...] = ()
    """Rules for calls that need no approval."""
    ask: tuple[str, ...] = ()
    """Rules for calls that need approval."""
    deny: tuple[str, ...] = ()
    """Rules for calls that are refused."""

    def __post_init__(self) -> None:
        for rule in (*self.allow, *self.ask, *self.deny):
            parse_rule(rule)


class SandboxSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A path starts at `/`, at `~` or in the project, and covers all that is below it."""

    enabled: bool = False
    """Whether commands run in the sandbox, as with `--sandbox`."""
    network: bool = True
    """Whether sandboxed commands can reach the network."""
    writable: tuple[str, ...] = ()
    """More paths that sandboxed commands may write. They must exist."""
    readable: tuple[str, ...] = ()
    """Paths that sandboxed commands may read though they would be hidden."""
    hidden: tuple[str, ...] = ()
    """More paths to hide from sandboxed commands."""

    def __post_init__(self) -> None:
        for path in (*self.writable, *self.readable, *self.hidden):
            if not path or not {"*", "\0"}.isdisjoint(path):
                raise ValueError(f"{path!r} is not a path; name a file or folder, without `*`")
