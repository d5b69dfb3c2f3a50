"""What a server runs in: a session, or a `dexter mcp` command."""

from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct

from dexter.guard.secrets import Secrets
from dexter.runtime.ui import UI
from dexter.system.errors import DexterError
from dexter.system.processes import Command


class ServerFault(DexterError):
    """A server cannot be reached, or has refused a request."""

    unanswered = False
    """No answer came, so a request that was sent may have run."""
    wants_login = False


class Host(Struct, frozen=True):
    cwd: Path
    environment: Callable[[], Mapping[str, str]]
    """That of commands, and so without provider keys."""
    secrets: Secrets
    ui: UI
    tell: Callable[[str], None]
    warn: Callable[[str], None]
    confine: Callable[[Command], Command] = lambda command: command
    """Into the sandbox, if there is one."""
