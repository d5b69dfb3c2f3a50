"""The paths that a word names."""

import fnmatch
import os
import re
from pathlib import Path

from dexter.guard.shell.marks import DEEP, NAME, ONE, SET, STAR, TREE, UNKNOWN, marked, printed
from dexter.guard.shell.scope import Findings

MAX_PATH_CHARS = 4096
MAX_LISTED = 20_000
"""Folder entries looked at for all the globs of a script."""
MAX_SEARCHED = 2_000
"""Of those, for one `find`."""
_NO_FILE = re.compile(r"/dev/(null|zero|full|u?random|tty|std(in|out|err)|fd/\d+)")
_WILDCARD = re.compile(f"[{STAR}{ONE}{SET}{DEEP}]")
_PATTERN = str.maketrans(
    {"*": "[*]", "?": "[?]", "[": "[[]", STAR: "*", ONE: "?", SET: "[", NAME: "*", DEEP: "*"}
)


def named(value: str, cwd: str, findings: Findings) -> list[tuple[Path, bool]] | None:
    """Each with whether all below it is meant too. None if they are not known."""
    full = os.path.join(cwd, value)
    findings.step(len(findings.links) + len(value) // 100)
    if UNKNOWN in full or len(full) > MAX_PATH_CHARS:
        return None
    if not value or _NO_FILE.fullmatch(full):
        return []
    if not marked(full):
        return [(_settled(full, findings), False)]
    if TREE in full:
        head, _, tail = full.partition(TREE)
        if ".." in tail:
            return None
        folders = named(head.rstrip("/") or "/", cwd, findings) or []
        return [(path / printed(TREE + tail) if tail else path, not tail) for path, _ in folders]
    matches = _glob(full, findings) if _WILDCARD.search(full) else []
    if findings.listed > MAX_LISTED:
        return [(_settled(os.path.dirname(_WILDCARD.split(full)[0]), findings), True)]
    if not matches or DEEP in full:
        matches.append(printed(full.replace(DEEP + "/", "")))
    return [(_settled(match, findings), False) for match in matches]


def _settled(full: str, findings: Findings) -> Path:
    """`link/` and `link/..` go through the link, which a `Path` cannot say."""
    if "/.." in full and (found := re.match(r"(.*/\.\.)(/.*|$)", full, re.DOTALL)):
        full = findings.machine.realpath(found[1]) + found[2]
    through = full.endswith(("/", "/."))
    path = Path("/" + full.lstrip("/"))
    for link, target in findings.links.items():
        if path.is_relative_to(link) and (through or path != link):
            path = target / path.relative_to(link)
    machine = findings.machine
    return Path(machine.realpath(path)) if through and machine.islink(path) else path


def _glob(pattern: str, findings: Findings) -> list[str]:
    found, anywhere = [""], False
    for part in pattern.split("/")[1:]:
        if part == DEEP:
            anywhere = True
        elif anywhere or _WILDCARD.search(part):
            translated = part.translate(_PATTERN).replace("[^", "[!")
            matches = re.compile(fnmatch.translate(translated)).match
            hidden = anywhere or part.startswith(".")
            folders, left = [folder or "/" for folder in found], MAX_LISTED + 1 - findings.listed
            listed = findings.machine.entries(folders, left, MAX_SEARCHED * anywhere)
            findings.listed += len(listed)
            found = sorted(
                path
                for path in listed
                if matches(name := os.path.basename(path)) and (hidden or name[0] != ".")
            )
            anywhere = False
        else:
            found = [f"{folder}/{printed(part)}" for folder in found]
    findings.machine.foresee(found)
    return list(filter(findings.machine.lexists, found))
