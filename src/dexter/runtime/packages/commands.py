"""What the package commands do. One package's failure does not stop the next."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from dexter.runtime.packages.description import describe
from dexter.runtime.packages.installer import installing
from dexter.runtime.packages.listing import Package
from dexter.runtime.packages.scopes import Scope
from dexter.runtime.packages.sources import parse_source
from dexter.runtime.pi_files import is_script
from dexter.system.errors import DexterError, InputError
from dexter.system.paths import project_folder
from dexter.system.text import visible

Say = Callable[[str], None]


class Commands:
    def __init__(
        self, cwd: Path, local: bool, approve: bool | None, allow_build: bool, show: Say, tell: Say
    ) -> None:
        """`show` takes results, and `tell` progress and warnings."""
        self._cwd, self._local, self._allow_build = cwd, local, allow_build
        self._show: Say = lambda line: show(visible(line))
        self._tell: Say = lambda line: tell(visible(line))
        self._target = Scope(cwd, local, approve)
        self._scopes = [self._target]
        if local or (project_folder(cwd) and approve is not False):
            try:
                self._scopes.append(Scope(cwd, not local, approve))
            except InputError as error:
                self._warn(f"The project's packages are left out: {error}")
        self._failures: list[DexterError] = []

    def packages(self) -> list[tuple[Package, Scope]]:
        scopes = [self._target] if self._local else self._scopes
        return [(package, scope) for scope in scopes for package in scope.packages(self._warn)]

    async def install(self, texts: Sequence[str]) -> None:
        names = [parse_source(text, self._cwd).shown for text in texts]
        async with installing(self._scopes, self._allow_build, self._tell) as installer:
            for text, name in zip(texts, names, strict=True):
                with self._trying("Installing", name):
                    self._report(
                        "Installed", await installer.install(text, self._cwd, self._target)
                    )
            missing = [] if texts else [p for p, _ in self.packages() if describe(p).problem]
            for package in missing:
                with self._trying("Installing", package.source.shown):
                    await installer.fetch(package.source, package.slot)
                    self._report("Installed", package.afresh())
        if not texts and not missing:
            self._show("Nothing is missing. To add a package, name its source.")
        self._finish()

    async def update(self, texts: Sequence[str]) -> None:
        async with installing(self._scopes, self._allow_build, self._tell) as installer:
            chosen = [one for text in texts for one in self._named(text)] or self.packages()
            for package, _ in chosen:
                with self._trying("Updating", package.source.shown):
                    if await installer.fetch(package.source, package.slot):
                        self._report("Updated", package.afresh())
                    else:
                        self._show(f"{package.source.shown} is up to date.")
        if not chosen:
            self._show("There are no packages.")
        self._finish()

    async def remove(self, texts: Sequence[str]) -> None:
        async with installing(self._scopes, self._allow_build, self._tell) as installer:
            for package, scope in [self._named(text)[0] for text in texts]:
                if scope is not self._target:
                    raise InputError(f"{package.source.shown} is this project's; add -l.")
                installer.remove(package, scope)
                kept = " Its files stay." * (package.source.kind == "path")
                self._show(f"Removed {package.source.shown}.{kept}")

    def _named(self, text: str) -> list[tuple[Package, Scope]]:
        """By its source, or as `dexter list` shows it."""
        source = parse_source(text, self._cwd)
        found = [
            (package, scope)
            for package, scope in self.packages()
            if package.source.identity == source.identity or package.source.shown == text
        ]
        if not found:
            raise InputError(f"There is no package {source.shown}; see `dexter list`.")
        return found

    @contextmanager
    def _trying(self, doing: str, name: str) -> Iterator[None]:
        self._tell(f"{doing} {name}…")
        try:
            yield
        except DexterError as error:
            kind = InputError if isinstance(error, InputError) else DexterError
            self._failures.append(kind(visible(f"{doing} {name} failed. {error}")))

    def _finish(self) -> None:
        for failure in self._failures[:-1]:
            self._tell(f"dexter: {failure}")
        if self._failures:
            raise self._failures[-1]

    def _report(self, done: str, package: Package) -> None:
        found = describe(package)
        release = f" ({found.short_release})" * bool(found.release)
        self._show(f"{done} {found.source}{release}: {found.problem or found.gives + '.'}")
        if found.counts.get("extensions"):
            self._tell("Its extensions will run with your rights, from the next session on.")
        with suppress(InputError):  # which `found` has told
            if any(is_script(path.name) for path in package.paths("extensions")):
                self._tell("Those for pi run in Node; `dexter doctor` tells whether they load.")

    def _warn(self, message: str) -> None:
        self._tell(f"warning: {message}")
