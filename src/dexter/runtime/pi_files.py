"""Which files are extensions for pi, by pi's rules."""

import os
from pathlib import Path

from dexter.system.errors import InputError

_ENDINGS = (".ts", ".js", ".mts", ".mjs", ".cts", ".cjs")
INDEXES = ("index.ts", "index.js")
MANIFEST = "package.json"


def is_script(name: str) -> bool:
    return name.endswith(_ENDINGS) and not name.endswith(".d.ts")


def entry_files(folder: Path) -> list[Path]:
    """Those of a folder that is one extension: what its manifest names, or else its index."""
    if os.path.isfile(folder / MANIFEST):
        from dexter.runtime.packages.contents import Contents

        try:
            contents = Contents(folder)
            if contents.manifest.pi.extensions:
                return [folder / name for name in contents.of("extensions")]
        except InputError:  # pi too goes on to the index
            pass
    return [folder / name for name in INDEXES if os.path.isfile(folder / name)][:1]
