"""A package's tarball, fetched by the user's npm and unpacked by us, so none of its scripts run."""

import json
import re
import shutil

from dexter.runtime.packages.archives import unpack
from dexter.runtime.packages.contents import Contents
from dexter.runtime.packages.errand import Errand
from dexter.runtime.packages.sources import without_logins
from dexter.runtime.packages.store import Receipt
from dexter.system.errors import DexterError
from dexter.system.processes import Finished
from dexter.system.text import one_line

_FLAGS = ("--ignore-scripts", "--prefer-online", "--no-update-notifier", "--no-color")
# Despite --ignore-scripts, npm builds a dependency's dependency that names a repository.
_NO_BUILDS = ("--git=false", "--script-shell=false")
_RANGE = re.compile(r"(?!\.)[\w^~<>=*|+. -]*")
_FROM_PI = re.compile(r"@(earendil-works|mariozechner)/pi-|(@sinclair/)?typebox$")
_COMPLAINT = re.compile(r"^npm (?:error|ERR!) (?!code |syscall |errno )(.+)", re.MULTILINE)


async def fetch(errand: Errand) -> Receipt:
    (errand.scratch / "package.json").write_text("{}")  # or npm looks for a project further up
    wanted = f"{errand.source.location}@{errand.source.version or 'latest'}"
    where = ("--loglevel=error", "--no-dry-run", f"--pack-destination={errand.scratch}")
    done = await errand.run("npm", [_npm(errand), "pack", *_FLAGS, *where, "--", wanted])
    if done.code or not (archives := list(errand.scratch.glob("*.tgz"))):
        raise DexterError(
            f"npm failed ({_cause(done)}); check the name and your npm configuration."
        )
    unpack(archives[0], errand.files)
    return Receipt(one_line(str(Contents(errand.files).manifest.version)))


async def fetch_dependencies(errand: Errand) -> None:
    """What its extensions for pi import. npm is shown only that list, and only its entries for
    the registry, since it would build one that names a repository or a folder."""
    contents = Contents(errand.files)
    listed = contents.manifest.dependencies
    if not isinstance(listed, dict) or not contents.needs_node():
        return
    wanted = {
        name: versions
        for name, versions in listed.items()
        if _RANGE.fullmatch(str(versions)) and not _FROM_PI.match(name)
        if not (errand.files / "node_modules" / name).exists()
    }
    if not wanted:
        return
    (errand.scratch / "package.json").write_text(json.dumps({"dependencies": wanted}))
    only = ("--legacy-peer-deps", "--no-audit", "--no-fund", "--no-bin-links", "--no-global")
    flags = (*_FLAGS, *_NO_BUILDS, *only, "--loglevel=error", "--no-dry-run")
    if (done := await errand.run("npm", [_npm(errand), "install", *flags])).code:
        why = "one names a repository" if "command false" in done.output else _cause(done)
        raise DexterError(
            f"npm could not fetch its dependencies ({why}); "
            "clone it, run `npm install` there, and install that folder."
        )
    # Node also looks above the package, after what the package has brought itself.
    (errand.scratch / "node_modules").rename(errand.files.parent / "node_modules")


def _npm(errand: Errand) -> str:
    if not (npm := shutil.which("npm", path=errand.environment.get("PATH"))):
        raise DexterError("npm is not on the PATH; install Node.js, which has it.")
    return npm


def _cause(done: Finished) -> str:
    said = without_logins(done.output)
    return one_line(found[1] if (found := _COMPLAINT.search(said)) else said)
