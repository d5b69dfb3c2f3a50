"""The extensions of packages, as the loader wants them."""

import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from functools import partial, reduce
from pathlib import Path

from dexter.runtime.extension_api import ExtensionAPI, SetupFunction
from dexter.runtime.packages.listing import Package, in_effect
from dexter.runtime.packages.store import FILES
from dexter.runtime.resources import KINDS
from dexter.runtime.settings import Settings
from dexter.system.errors import InputError
from dexter.system.text import visible

_importable: dict[str, tuple[str, str]] = {}
"""For each library that packages have put on `sys.path`, its version and who brought it."""


def extensions(
    settings: Settings, project: Path | None, warn: Callable[[str], None]
) -> Iterator[tuple[str, Path | SetupFunction]]:
    """Each with its name: a file, or an entry point, which is imported when it is set up. The
    project's come last, to win. A package that cannot be used gives one warning."""
    for package in reversed(in_effect(settings, project, warn)):
        try:
            paths = {kind: package.paths(kind) for kind in KINDS}["extensions"]
            points = package.entry_points()
            if points:
                _require_fit(package)
        except (InputError, OSError) as error:
            warn(visible(f"The package {package.source.shown} is not loaded. {error}"))
            continue
        for path in paths:
            yield str(path), path.resolve()
        for name, target in points.items():
            yield f"{name} of {package.source.shown}", partial(_set_up, package, target)


def _require_fit(package: Package) -> None:
    if package.receipt.python != sys.implementation.cache_tag:
        raise InputError("It was installed for another Python; run `dexter update`.")
    for library, version in package.receipt.libraries.items():
        present, owner = _importable.get(library, (version, ""))
        if present != version and owner == package.source.name:
            raise InputError("It has been updated; start Dexter again.")
        if present != version:
            raise InputError(
                f"It has {library} {version}, but pypi:{owner} has loaded {present}; "
                "run `dexter update`, or remove one of them."
            )


def _set_up(package: Package, target: str, api: ExtensionAPI) -> None:
    # Last on the path, it shadows nothing. `site` would also run its `.pth` files.
    if (folder := str((package.slot.link / FILES).resolve())) not in sys.path:
        sys.path.append(folder)
    for library, version in package.receipt.libraries.items():
        _importable.setdefault(library, (version, package.source.name))
    module, _, names = target.partition(":")
    found: object = importlib.import_module(module)
    setup = reduce(getattr, (names or "setup").split("."), found)
    if not callable(setup) or inspect.iscoroutinefunction(setup):
        raise TypeError(f"{target} must be a function, and not an async one")
    setup(api)
