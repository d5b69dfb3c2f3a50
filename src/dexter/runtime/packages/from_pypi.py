"""A distribution and what it needs beyond Dexter's own libraries, in a folder of its own."""

import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from dexter.runtime.packages import pip_wheels_only
from dexter.runtime.packages.errand import Errand
from dexter.runtime.packages.sources import canonical, without_logins
from dexter.runtime.packages.store import Receipt
from dexter.system.errors import DexterError
from dexter.system.text import one_line

EXTENSIONS_GROUP = "dexter_harness.extensions"
RESOURCES_GROUP = "dexter_harness.resources"
"""Both are named for the distribution, since `dexter` on the index is somebody else's."""
_FLAGS = ("--no-input", "--no-user", "--no-color", "--disable-pip-version-check")
_BUILD = "pass --allow-build, which runs its code"
_HELD = re.compile(r"requested \(constraint\) ([\w.-]+)==")


class _Named(Struct):
    name: str
    version: str


class _Origin(Struct):
    url: str


class _Planned(Struct):
    metadata: _Named
    download_info: _Origin
    is_direct: bool = False


class _Report(Struct):
    install: list[_Planned]


async def fetch(errand: Errand) -> Receipt:
    ours = {
        canonical(found.name): (found.version, "Dexter")
        for found in reversed(list(importlib.metadata.distributions()))
        if found.name
    }
    if errand.source.name in ours:
        raise DexterError("Dexter's own environment has it; name a package made for Dexter.")
    held = {**errand.libraries, **ours}
    constraints, report = errand.scratch / "constraints.txt", errand.scratch / "report.json"
    constraints.write_text("".join(f"{name}==={at}\n" for name, (at, _) in held.items()))
    # With --target pip ignores what is installed, and would look for Dexter on the index.
    planning = ("--dry-run", f"--report={report}", f"--constraint={constraints}")
    await _pip(errand, held, *planning, "--", errand.source.location + errand.source.version)
    planned = msgspec.json.decode(report.read_bytes(), type=_Report).install
    wanted = (
        f"{one.metadata.name} @ {one.download_info.url}"
        if one.is_direct
        else f"{one.metadata.name}=={one.metadata.version}"
        for one in planned
    )
    await _pip(errand, held, "--no-deps", f"--target={errand.files}", "--", *wanted)
    return _receipt(errand.source.name, errand.files)


async def _pip(errand: Errand, held: Mapping[str, tuple[str, str]], *words: str) -> None:
    module = "pip" if errand.allow_build else pip_wheels_only.__name__
    wheels = () if errand.allow_build else ("--only-binary=:all:",)
    argv = [sys.executable, "-P", "-m", module, "install", *_FLAGS, *wheels, *words]
    if not (done := await errand.run("pip", argv)).code:
        return
    if done.code == pip_wheels_only.REFUSED:
        raise DexterError(f"It needs something that is not a wheel; {_BUILD}.")
    said = without_logins(done.output)
    for name in (name for name in map(canonical, _HELD.findall(said)) if name in held):
        version, owner = held[name]
        remedy = "choose another version" + f", or remove {owner}" * (owner != "Dexter")
        raise DexterError(f"It cannot work with {name} {version}, which {owner} has; {remedy}.")
    errors = re.findall(r"^ *(?:ERROR|error): (.+)", said, re.MULTILINE) or [said]
    cause, remedy = one_line(errors[-1]), "check the name and your pip configuration"
    if not errand.allow_build and cause.startswith("No matching distribution"):
        remedy += f", or if it has no wheel, {_BUILD}"
    raise DexterError(f"pip failed ({cause}); {remedy}.")


def _receipt(name: str, files: Path) -> Receipt:
    installed = {canonical(d.name): d for d in importlib.metadata.distributions(path=[str(files)])}
    points = installed[name].entry_points
    extensions, resources = (points.select(group=g) for g in (EXTENSIONS_GROUP, RESOURCES_GROUP))
    if not extensions and not resources:
        raise DexterError(
            f"It has no entry point in {EXTENSIONS_GROUP} or {RESOURCES_GROUP}; "
            "name a package made for Dexter."
        )
    if len(resources) > 1 or not all(p.pattern.match(p.value) for p in (*extensions, *resources)):
        raise DexterError("Its entry points are malformed; tell its author.")
    for top in (point.module.partition(".")[0] for point in extensions):
        if top and (spec := importlib.util.find_spec(top)) and spec.origin:
            raise DexterError(f"Its module {top} has the name of one of Dexter's; tell its author.")
    return Receipt(
        installed[name].version,
        next((point.module.replace(".", "/").strip("/") for point in resources), None),
        {point.name: f"{point.module}:{point.attr or 'setup'}" for point in extensions},
        {library: found.version for library, found in installed.items()},
        sys.implementation.cache_tag,
    )
