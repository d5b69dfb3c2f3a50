"""Where a package comes from, in pi's syntax. No part of a source can pass for a flag."""

import os
import re
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct

from dexter.system.errors import InputError
from dexter.system.text import one_line

MAX_SOURCE_CHARS = 1000
_NPM = re.compile(r"((?:@\w[\w.-]*/)?\w[\w.-]*)(?:@([\w^~<>=*][\w.^~<>=*|+ -]*))?", re.ASCII)
_PYPI = re.compile(
    r"([a-z\d][\w.-]*+)(\[[\w.,-]+\])? *(?:@(\d[\w.+!*]*)|([<>=!~]=?[\w.+!*<>=~, ]+))?",
    re.ASCII | re.IGNORECASE,
)
_HOST = r"(?P<host>\w[\w.-]*+|\[[\da-f:]+\])"
_PATH_AND_REF = r"(?P<path>[\w~][\w.~%+/-]*+))(?:[@#](?P<ref>\w[\w.+/@-]*))?"
_GIT_FORMS = tuple(
    (before, re.compile(f"(?P<url>{start}{_PATH_AND_REF}", re.IGNORECASE))
    for before, start in (
        ("", rf"(?:https?|ssh|git)://(?:\w[^\s/]*@)?{_HOST}(?::\d+)?/"),
        ("", r"file://(?P<host>)/"),
        ("", rf"\w[\w.-]*+@{_HOST}:/?"),
        ("https://", r"(?P<host>\w[\w-]*+\.[\w.-]++|localhost)(?::\d+)?/"),
    )
)
_SCHEME = re.compile(r"([a-z][a-z\d+.-]*):(//)?", re.IGNORECASE)
_LOGIN = re.compile(r"(?i)(?<=://)(?<!ssh://)[^\s/]*@|(?<=ssh://)[^\s/:]*:[^\s/]*@")
_FORMS = "npm:NAME[@VERSION], pypi:NAME[==VERSION], git:HOST/PATH[@REF], a git URL or a path"


class Source(Struct, frozen=True):
    kind: Literal["npm", "pypi", "git", "path"]
    name: str
    """With `kind`, what makes two sources the same package."""
    location: str
    """What to ask for: a name, a URL or an absolute path."""
    version: str
    """A version, a range or a ref. Empty means the latest."""
    shown: str

    @property
    def identity(self) -> tuple[str, str]:
        return self.kind, self.name

    @property
    def has_login(self) -> bool:
        return without_logins(self.location) != self.location


def parse_source(text: str, base: Path) -> Source:
    """A relative path starts at `base`."""
    text = text.strip()
    if len(text) > MAX_SOURCE_CHARS:
        raise InputError(f"A package's source has over {MAX_SOURCE_CHARS} characters; correct it.")
    if not text or not text.isprintable() or not (source := _parsed(text, base)):
        # Where a login ends is unknown in text that does not parse.
        shown = one_line(re.sub(r"(?<=:)(?!@).*@|(?<=\?).*", "…", text))
        forms = "git:file:///PATH[@REF]" if re.match(r"(?i)git:(?:[.~]|/(?!/))", text) else _FORMS
        raise InputError(f"{shown!r} is not a package's source; write {forms}.")
    return source


def without_logins(text: str) -> str:
    """Without the user names and passwords of its URLs. A token may stand in either place."""
    return _LOGIN.sub("", text)


def canonical(name: str) -> str:
    """A Python distribution's name, as indexes compare it."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _parsed(text: str, base: Path) -> Source | None:
    scheme = _SCHEME.match(text)
    rest = text[scheme.end() :].strip() if scheme else text
    match scheme[0].lower() if scheme else "":
        case "npm:" if found := _NPM.fullmatch(rest):
            return Source("npm", found[1], found[1], found[2] or "", text)
        case "pypi:" if found := _PYPI.fullmatch(rest):
            version = f"=={found[3]}" if found[3] else found[4] or ""
            return Source("pypi", canonical(found[1]), found[1] + (found[2] or ""), version, text)
        case "git:":
            return _git(rest, text)
        case "https://" | "http://" | "ssh://" | "git://":
            return _git(text, text)
        case "file://" if rest.startswith("/"):
            return _path(unquote(rest), base, text)
        case "":
            return _path(text, base, text)
        case _:
            return None


def _git(address: str, text: str) -> Source | None:
    for before, form in _GIT_FORMS:
        if found := form.fullmatch(address):
            name = f"{found['host'].lower()}/{found['path'].rstrip('/').removesuffix('.git')}"
            url = before + found["url"]
            return Source("git", name, url, found["ref"] or "", without_logins(text))
    return None


def _path(written: str, base: Path, text: str) -> Source | None:
    if "\0" in written:
        return None
    path = os.path.realpath(base / os.path.expanduser(written))
    return Source("path", path, path, "", text)
