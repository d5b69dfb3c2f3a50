"""Prints what ripgrep would, for machines without it. Portable.

It is a process of its own because nothing else can stop a regular expression that runs away.
"""

import codecs
import io
import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dexter.tools import tree

_MAX_SHOWN_CHARS = 2000
_SNIFF_CHARS = 64 * 1024
_POSIX_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t-\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_POSIX_CLASS = re.compile(rf"\[:({'|'.join(_POSIX_CLASSES)}):\]")


def main(pattern: str, flags: str, context: str, glob: str, given: str) -> int:
    pattern = _POSIX_CLASS.sub(lambda found: _POSIX_CLASSES[found[1]], pattern)
    try:
        regex = re.compile(pattern, int(flags))
    except (re.error, OverflowError, RecursionError) as error:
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
    with path.open("rb") as raw:
        wide = raw.peek().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        file = io.TextIOWrapper(raw, "utf-16" if wide else "utf-8-sig", "replace", "\n")
        if "\0" in file.read(_SNIFF_CHARS):
            return
        file.seek(0)
        before: deque[str] = deque(maxlen=context)
        after = 0
        for number, line in enumerate(file, 1):
            if "\0" in line:
                return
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
