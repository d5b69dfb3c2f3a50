"""What a branch's own records ask of a merge."""

import shlex
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy import records
from dexter.autonomy.build import finding, layout, manifest
from dexter.autonomy.build.events import Acceptance
from dexter.autonomy.build.position import Position
from dexter.autonomy.records import Record
from dexter.autonomy.terms import Terms
from dexter.system.errors import InputError
from dexter.system.git_command import Git


class _Said(Struct, frozen=True, rename="camel"):
    """What any loop's event may hold."""

    terms: Terms | None = None
    main: str | None = None
    folder: str | None = None
    """Where the run's commands work. Only a run's first record is asked."""
    own_checks: tuple[str, ...] = ()
    """Those of a finished item. They stand in where the run has no check."""


class Demands(Struct, frozen=True):
    terms: Terms
    folder: str = ""
    mains: tuple[str | None, ...] = ()
    """The branches from which its runs were started, the latest first."""
    build: Position | None = None
    run: str | None = None

    def acceptance(self, top: Path) -> dict[str, Acceptance]:
        """Of each built feature. `top` is a checkout of the branch."""
        if not self.build or "manifest_extraction" in self.build.once:
            return {}
        built = self.build.built(manifest.read(top / self.folder / layout.MANIFEST))
        return {effort.feature: effort.acceptance for effort in built if effort.acceptance}


async def of(git: Git, tip: str, named: Terms, folder: str) -> Demands:
    """Those of the latest run below the commit, under the terms that the user has `named` now.
    With no run, commands work in `folder`."""
    found: list[Record[_Said]] = await records.read(git, None, _Said, tip)
    if not found:
        return Demands(named, folder)
    run = found[-1].run
    own = [record.event for record in reversed(found) if record.run == run]
    terms = next((said.terms for said in own if said.terms), Terms())
    if named.check and named.check != terms.check:
        terms = replace(terms, red=False, baseline=None, junit=None)
    terms = terms.under(named)
    if not terms.check:
        each_own = dict.fromkeys(check for said in reversed(own) for check in said.own_checks)
        joined = " && ".join(f"(eval {shlex.quote(check)})" for check in each_own)
        terms = replace(terms, check=joined or None)
    started = await finding.start_of(git, tip)
    build = None
    if started and started.run == run:
        build = Position(await finding.history(git, started, tip))
    folder = own[-1].folder or ""
    if folder.startswith("/") or {"..", ".git"} & set(folder.split("/")):
        raise InputError(f"The branch's records name the folder {folder!r}; merge it with git.")
    mains = tuple(record.event.main for record in reversed(found))
    return Demands(terms, folder, mains, build, run)
