"""Prints what ripgrep would, for machines without it.

It is a process of its own because nothing else can stop a regular expression that runs away.
"""

import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dexter.tools import tree

_MAX_SHOWN_CHARS = 2000
_SNIFF_BYTES = 8192


def main(pattern: str, flags: str, context: str, glob: str, given: str) -> int:
    try:
        regex = re.compile(pattern, int(flags))
    except re.error as error:
        print(f"regex parse error: {error}")
        return 2
    root = Path(given)
    wanted = tree.glob_matcher(glob or "*")
    below = (path for path in tree.walk(root) if wanted(str(path.relative_to(root))))
    for path in sorted(below) if root.is_dir() else [root]:
        if path.is_file() and (path == root or not path.is_symlink()):
            with suppress(OSError):
                for line in _search(path, regex, int(context)):
                    sys.stdout.buffer.write(os.fsencode(path) + b"\0" + line.encode() + b"\n")
                sys.stdout.buffer.flush()
    return 0


def _search(path: Path, regex: re.Pattern[str], context: int) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
        if "\0" in file.read(_SNIFF_BYTES):
            return
        file.seek(0)
        before: deque[str] = deque(maxlen=context)
        after = 0
        for number, line in enumerate(file, 1):
            line = line.rstrip("\r\n")
            if regex.search(line):
                yield from (*before, f"{number}:{line[:_MAX_SHOWN_CHARS]}")
                before.clear()
                after = context
            elif after:
                yield f"{number}-{line[:_MAX_SHOWN_CHARS]}"
                after -= 1
            elif context:
                before.append(f"{number}-{line[:_MAX_SHOWN_CHARS]}")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
