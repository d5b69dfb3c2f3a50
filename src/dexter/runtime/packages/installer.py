"""Installing, updating and removing, one command at a time on the whole machine."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.guard.environment import command_environment
from dexter.runtime.packages import from_git, from_npm, from_pypi
from dexter.runtime.packages.contents import Contents
from dexter.runtime.packages.errand import Errand
from dexter.runtime.packages.listing import Package
from dexter.runtime.packages.scopes import Scope
from dexter.runtime.packages.sources import Source, parse_source
from dexter.runtime.packages.store import FILES, Receipt, Slot
from dexter.runtime.resources import KINDS
from dexter.system.errors import DexterError, InputError
from dexter.system.locks import wait_for_lock
from dexter.system.paths import Place

WAIT_SECONDS = 3600
_FETCHERS: dict[str, Callable[[Errand], Awaitable[Receipt]]] = {
    "git": from_git.fetch,
    "npm": from_npm.fetch,
    "pypi": from_pypi.fetch,
}


class Installer:
    """Get one from `installing`."""

    def __init__(self, work: Path, scopes: Sequence[Scope], allow_build: bool) -> None:
        self._work, self._scopes, self._allow_build = work, scopes, allow_build

    async def install(self, text: str, cwd: Path, scope: Scope) -> Package:
        source = parse_source(text, cwd)
        if scope.project and source.has_login:
            raise InputError(
                "A project's settings get shared, so they take no login; use a credential helper."
            )
        known = any(package.source.identity == source.identity for package in scope.packages())
        slot = Slot(source, scope.project)
        await self.fetch(source, slot)
        try:
            scope.add(source, text.strip())
        except (InputError, OSError):
            if not known:
                slot.discard(self._work)
            raise
        if source.kind != "path":
            slot.forget_other_versions()
        return next(one for one in scope.packages() if one.source.identity == source.identity)

    def remove(self, package: Package, scope: Scope) -> None:
        scope.drop(package.source)
        package.slot.discard(self._work)

    async def fetch(self, source: Source, slot: Slot) -> bool:
        """Whether anything changed. A failure leaves what was there."""
        if source.kind == "path":
            if not os.path.exists(source.location):
                raise InputError("There is no such path; for a name, put npm: or pypi: before it.")
            _require_something(Contents.at(Path(source.location)))
            return False
        scratch = Path(tempfile.mkdtemp(dir=self._work))
        (copy := scratch / "copy").mkdir()
        environment = command_environment(Credentials(Providers({})), scratch)
        environment["TMPDIR"] = tempfile.mkdtemp(dir=self._work)  # so a kill's litter is swept
        others = self._libraries(source)
        errand = Errand(source, copy / FILES, scratch, environment, self._allow_build, others)
        receipt = await _FETCHERS[source.kind](errand)
        if receipt.resources is not None:
            contents = Contents(errand.files / receipt.resources)
            _require_something(contents, bool(receipt.entry_points))
        with suppress(InputError):  # a damaged receipt is replaced
            if receipt == slot.receipt():
                return False
        if source.kind != "pypi":
            await from_npm.fetch_dependencies(errand)
        slot.take(copy, receipt)
        return True

    def _libraries(self, source: Source) -> dict[str, tuple[str, str]]:
        """Python can hold only one version of each."""
        held = {}
        for package in (package for scope in self._scopes for package in scope.packages()):
            if package.source.identity != source.identity:
                with suppress(InputError):
                    for name, version in package.receipt.libraries.items():
                        held[name] = version, package.source.shown
        return held


@asynccontextmanager
async def installing(
    scopes: Sequence[Scope], allow_build: bool, tell: Callable[[str], None]
) -> AsyncIterator[Installer]:
    lock, work = Place.PACKAGES.path / ".lock", Place.PACKAGES.path / ".work"
    if (held := await wait_for_lock(lock, 0)) is None:
        tell("Waiting for another package command.")
        if (held := await wait_for_lock(lock, WAIT_SECONDS)) is None:
            raise DexterError("Another package command is still running; stop it first.")
    try:
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(exist_ok=True)
        yield Installer(work, scopes, allow_build)
    finally:
        shutil.rmtree(work, ignore_errors=True)
        os.close(held)


def _require_something(contents: Contents, has_entry_points: bool = False) -> None:
    if [name for kind in KINDS for name in contents.of(kind)] or has_entry_points:
        return
    raise DexterError(
        "It has no skills, prompts, themes or extensions; name a source with one of those folders "
        "at its top, or the folder of one skill."
    )
