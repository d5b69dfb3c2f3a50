"""The guards' part of settings.json."""

from typing import Literal, get_args

from msgspec import Struct

from dexter.guard.rules import parse_rule

Mode = Literal["read-only", "ask", "auto", "unrestricted"]
MODES: tuple[Mode, ...] = get_args(Mode)
"""From the strictest to the loosest."""


class PermissionSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt field is an error, since a ban that is ignored does harm."""

    mode: Mode = "auto"
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for rule in (*self.allow, *self.ask, *self.deny):
            parse_rule(rule)


class SandboxSettings(Struct, frozen=True, forbid_unknown_fields=True):
    enabled: bool = False
    network: bool = True
    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
