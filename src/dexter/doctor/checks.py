"""The table of checks, and going through it. A feature adds its own as one more row."""

from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.doctor import configuration, extensions, keys, kit, leftovers, loops, mcp, programs
from dexter.doctor.finding import Check, Context, Finding, Status
from dexter.guard.secrets import Secrets
from dexter.system import debuglog
from dexter.system.errors import DexterError
from dexter.system.paths import Place
from dexter.system.redaction import redacted
from dexter.system.text import one_line

CHECKS: dict[str, Check] = {
    "files": configuration.files,
    "settings": configuration.settings,
    "extensions": extensions.start_up,
    "mcp": mcp.servers,
    "credentials": keys.credentials,
    "sandbox": programs.sandbox,
    "git": programs.git,
    "locks": loops.locks,
    "pauses": loops.pauses,
    "schedules": loops.schedules,
    "processes": leftovers.processes,
    "worktrees": leftovers.worktrees,
    "extras": programs.extras,
    "kit": kit.tools,
}
_LINE_CHARS = 2000


class Line(Struct, frozen=True):
    """A finding as it is reported, with every key masked."""

    check: str
    status: Status | Literal["fixed"]
    text: str
    remedy: str | None
    fixable: bool


async def examine(cwd: Path, fix: bool) -> AsyncIterator[Line]:
    context, masks = Context(cwd), []
    with suppress(DexterError):  # the check of the settings says why
        masks.append(Secrets(Credentials(Providers({})), lambda said: None))
    for name, check in CHECKS.items():
        findings = await _found(check, context)
        if fix and (fixable := [finding for finding in findings if finding.fix]):
            failed = []
            for finding in fixable:
                assert finding.fix
                try:
                    await finding.fix()
                except (DexterError, OSError) as error:
                    failed.append(Finding.of("warning", str(error), "See to that by hand."))
            findings = await _found(check, context) + failed
            left = {finding.text for finding in findings}
            for text in (finding.text for finding in fixable if finding.text not in left):
                yield Line(name, "fixed", _shown(text), None, False)
        for one in findings:
            remedy, fixes = _shown(one.remedy) or None, bool(one.fix) and not fix
            yield Line(name, one.status, _shown(one.text), remedy, fixes)


async def _found(check: Check, context: Context) -> list[Finding]:
    """A check that fails is a finding, and the others go on."""
    found = []
    try:
        async for finding in check(context):
            found.append(finding)
    except (DexterError, OSError) as error:
        found.append(Finding.of("broken", str(error), "Correct that, and run this again."))
    except Exception as error:
        text = f"This check met an internal error ({debuglog.record(error)})."
        found.append(Finding("broken", text, f"Report it, with {Place.DEBUG_LOG.path}."))
    return found


def _shown(text: str) -> str:
    return one_line(redacted(text), _LINE_CHARS)
