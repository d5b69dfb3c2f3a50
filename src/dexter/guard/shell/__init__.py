"""What a shell script is about to do, found without running any of it."""

from collections.abc import Mapping
from pathlib import Path

from dexter.guard.effects import Effect, Runs
from dexter.guard.shell.scope import TOO_DEEP, Findings, Scope, Unreadable
from dexter.guard.shell.statements import Walker
from dexter.system.machine import LOCAL, Machine


def effects_of(
    source: str, cwd: Path, env: Mapping[str, str], machine: Machine = LOCAL
) -> list[Effect]:
    """Each effect once. What cannot be known is an opaque `Runs` with a risk."""
    return list(_read(source, cwd, env, machine).effects)


def scripts_of(source: str, cwd: Path, env: Mapping[str, str]) -> list[Path]:
    """The files that it executes, itself or through an interpreter. Other arguments are not."""
    return list(dict.fromkeys(_read(source, cwd, env, LOCAL).scripts))


def _read(source: str, cwd: Path, env: Mapping[str, str], machine: Machine) -> Findings:
    source = source.encode(errors="replace").decode()  # lone surrogates are our marks
    findings = Findings(str(cwd), machine)
    try:
        Walker(findings).script(source, Scope(env, (findings.start,), {}, machine), None)
    except (Unreadable, RecursionError) as error:
        reason = str(error) if isinstance(error, Unreadable) else TOO_DEEP
        findings.add(Runs((source,), risk=reason, opaque=True))
    return findings
