"""What is settled before any task leaves for a cluster."""

from msgspec.structs import replace

from dexter.runtime.lineage import Rights
from dexter.runtime.options import Options
from dexter.runtime.settings import Settings
from dexter.system.errors import InputError


def require_portable(flags: Options) -> None:
    """For a fanout or a loop, none of whose agents runs here."""
    if flags.api_key:
        raise InputError("Workers use their own keys, so --cluster takes no --api-key; omit it.")
    if own := [name for name in flags.extensions if not str(name).startswith("builtin:")]:
        raise InputError(f"{own[0]} is only on this machine; install it on the workers instead.")


def rights_of(flags: Options, settings: Settings) -> Rights:
    """Those that such an agent would have here."""
    confined = settings.sandbox.enabled if flags.sandbox is None else flags.sandbox
    return Rights(
        replace(settings.permissions, mode=flags.permissions or settings.permissions.mode),
        replace(settings.sandbox, enabled=confined),
        ("*",),
        settings.subagents.unmetered_lanes,
    )
