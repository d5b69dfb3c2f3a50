"""A package's tarball, fetched by the user's npm and unpacked by us, so none of its scripts run."""

import re
import shutil

from dexter.runtime.packages.archives import unpack
from dexter.runtime.packages.contents import Contents
from dexter.runtime.packages.errand import Errand
from dexter.runtime.packages.sources import without_logins
from dexter.runtime.packages.store import Receipt
from dexter.system.errors import DexterError
from dexter.system.text import one_line

_FLAGS = ("--ignore-scripts", "--prefer-online", "--no-update-notifier", "--no-color")
_COMPLAINT = re.compile(r"^npm (?:error|ERR!) (?!code |syscall |errno )(.+)", re.MULTILINE)


async def fetch(errand: Errand) -> Receipt:
    if not (npm := shutil.which("npm", path=errand.environment.get("PATH"))):
        raise DexterError("npm is not on the PATH; install Node.js, which has it.")
    (errand.scratch / "package.json").write_text("{}")  # or npm looks for a project further up
    wanted = f"{errand.source.location}@{errand.source.version or 'latest'}"
    where = ("--loglevel=error", "--no-dry-run", f"--pack-destination={errand.scratch}")
    done = await errand.run("npm", [npm, "pack", *_FLAGS, *where, "--", wanted])
    if done.code or not (archives := list(errand.scratch.glob("*.tgz"))):
        said = without_logins(done.output)
        cause = one_line(found[1] if (found := _COMPLAINT.search(said)) else said)
        raise DexterError(f"npm failed ({cause}); check the name and your npm configuration.")
    unpack(archives[0], errand.files)
    return Receipt(one_line(str(Contents(errand.files).manifest.version)))
