"""Which files are extensions for pi, by pi's rules."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dexter.system.errors import InputError
from dexter.system.files import read_user_bytes

_ENDINGS = (".ts", ".js", ".mts", ".mjs", ".cts", ".cjs")
INDEXES = ("index.ts", "index.js")
MANIFEST = "package.json"
_RELATIVE_IMPORT = rb"""\b(?:from|import|require)[\s(]{0,99}["'`](\.\.?(?:/[^"'`\s\0]*)?)["'`]"""


def is_script(name: str) -> bool:
    return name.endswith(_ENDINGS) and not name.endswith(".d.ts")


def imported(scripts: Iterable[Path], max_bytes: int) -> Iterator[Path]:
    """The other files that they may import by a relative path, and those that these may."""
    left = [script.resolve() for script in scripts]
    seen = set(left)
    for script in left:
        for name in set(re.findall(_RELATIVE_IMPORT, read_user_bytes(script, max_bytes))):
            path = os.path.normpath(script.parent / os.fsdecode(name))
            stems = (path, os.path.splitext(path)[0], f"{path}/index")  # `a.js` can mean `a.ts`
            endings = (*_ENDINGS, ".tsx", ".jsx", ".json")
            for file in filter(os.path.isfile, [path, *(s + e for s in stems for e in endings)]):
                if (real := Path(file).resolve()) not in seen:
                    seen.add(real)
                    left.append(real)
                    yield Path(file)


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
