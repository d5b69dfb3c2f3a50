"""What a branch's own records ask of a merge."""

import shlex
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy import records
from dexter.autonomy.build import events, finding, layout, manifest
from dexter.autonomy.build.events import Acceptance
from dexter.autonomy.build.position import Position
from dexter.autonomy.terms import Terms
from dexter.system.errors import InputError
from dexter.system.git_command import Git
from dexter.system.text import well_formed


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
    listing = ("log", "-z", "--first-parent", "--no-show-signature", "--format=%H %B")
    found = []
    for entry in await git.names(
        *listing, "--fixed-strings", f"--grep={records.TRAILER}", tip, "--"
    ):
        commit, _, text = entry.partition(" ")
        if envelope := records.envelope_in(well_formed(text), commit):
            try:
                found.append((envelope, msgspec.json.decode(envelope.event, type=_Said)))
            except ValueError as error:
                raise InputError(
                    f"The record in commit {commit[:12]} cannot be read ({error}); update Dexter."
                ) from None
    if not found:
        return Demands(named, folder)
    latest = found[0][0]
    own = [said for each, said in found if (each.loop, each.run) == (latest.loop, latest.run)]
    terms = next((said.terms for said in own if said.terms), Terms())
    if named.check and named.check != terms.check:
        terms = replace(terms, red=False, baseline=None, junit=None)
    terms = terms.under(named)
    if not terms.check:
        each_own = dict.fromkeys(check for said in reversed(own) for check in said.own_checks)
        joined = " && ".join(f"(eval {shlex.quote(check)})" for check in each_own)
        terms = replace(terms, check=joined or None)
    started = await finding.start_of(git, tip) if latest.loop == events.LOOP else None
    build = Position(await finding.history(git, started, tip)) if started else None
    folder = own[-1].folder or ""
    if folder.startswith("/") or {"..", ".git"} & set(folder.split("/")):
        raise InputError(f"The branch's records name the folder {folder!r}; merge it with git.")
    return Demands(terms, folder, tuple(said.main for _, said in found), build, latest.run)
