"""A test's whole folder as one text file, and back.

An entry is a line `== KIND MODE PATH`, and then its content with `|` before each line. The kinds
are `text`, `bytes` (zlib and base64), `link`, `folder`, and `git` or `git-bytes`, which hold a
repository's history as a fast-export stream.
"""

import base64
import hashlib
import os
import re
import socket
import stat
import subprocess
import sys
import zlib
from fnmatch import fnmatch
from pathlib import Path

from scripts.peers import ROOT
from tests.support.environment import OUTER

FOLDER = Path(__file__).with_name("samples")
_LEFT_OUT = ("*/.dexter/agent/cache", "*/.dexter/agent/locks", "worker-*", "temporal*", "*.pyc")
_LEFT_OUT += ("*/.dexter/agent/evals/*/agent", "*/COMMIT_EDITMSG")
_REMADE_BY_GIT = ("objects", "refs", "packed-refs", "index", "hooks", "logs", "description")


def blanks(top, server):
    """What stands for each text that differs from one run to the next.

    Some names are digests of paths. How they are made is part of the format, so it is spelt out
    here and not taken from Dexter."""
    found = {
        "{{SERVER}}": server.base_url("openai-completions").removesuffix("/v1"),
        "{{PYTHON}}": sys.executable,
        "{{TOP}}": str(top),
        "{{DASHED-TOP}}": str(top)[1:].replace("/", "-"),
        "{{SOURCE}}": str(ROOT),
    }
    keys = {"PROJECT": f"{top}/project", "GIT": f"{top}/project/.git"}
    for name, key in (keys | {"PACKAGE": f"git\0{top}/kit\0"}).items():
        for digits in (16, 12):
            found[f"{{{{{name}-{digits}}}}}"] = hashlib.sha256(key.encode()).hexdigest()[:digits]
    return found | {"{{PACKAGE-NAME}}": re.sub(r"[^\w.-]+", "-", f"{top}/kit").strip("-.")[-60:]}


def freeze(top, blanks):
    text = "".join(_entries(top, top))
    for blank, value in sorted(blanks.items(), key=lambda pair: -len(pair[1])):
        text = text.replace(value, blank)
    _require_neutral(text.encode())
    return text


def _entries(top, folder):
    is_git = (folder / "objects").is_dir() and (folder / "HEAD").is_file()
    for path in sorted(folder.iterdir()):
        name = path.relative_to(top).as_posix()
        if any(fnmatch(name, pattern) for pattern in _LEFT_OUT):
            continue
        if path.name in _REMADE_BY_GIT and (folder / "HEAD").is_file():
            continue
        head = f"{stat.S_IMODE(path.lstat().st_mode):o} {name}"
        if path.is_symlink():
            yield _entry("link", head, os.readlink(path).encode())
        elif path.is_dir():
            yield f"== folder {head}\n"
            yield from _entries(top, path)
        elif path.is_file():
            yield _entry("text", head, path.read_bytes())
    if is_git:
        stream = _git(folder, "fast-export", "--all")
        assert str(top).encode() not in stream, "a blank in a commit would change its name"
        for blob in _git(folder, "cat-file", "--batch-all-objects", "--batch").split(b"\nx\x9c")[
            1:
        ]:
            _require_neutral(zlib.decompressobj().decompress(b"x\x9c" + blob))
        yield _entry("git", f"700 {folder.relative_to(top)}", stream)


def _entry(kind, head, data):
    if re.search(rb"[\0\r]", data) or data.decode(errors="ignore").encode() != data:
        _require_neutral(data)
        kind = "bytes" if kind == "text" else "git-bytes"
        data = base64.encodebytes(zlib.compress(data, 9))
    return "".join([f"== {kind} {head}\n", *(f"|{line}\n" for line in data.decode().split("\n"))])


def _require_neutral(data):
    for own in (socket.gethostname(), str(ROOT), sys.prefix, f"{OUTER['HOME']}/"):
        found = re.search(rb"(?<![\w/])%s\b.{0,60}" % re.escape(own.encode()), data)
        assert not found, f"A sample would tell of this machine: {found[0]}"


def thaw(sample, top, blanks):
    text, histories = sample.read_bytes().decode(), []
    for blank, value in blanks.items():
        text = text.replace(blank, value)
    for kind, mode, name, body in re.findall(r"^== (\S+) (\d+) (.*)\n((?:\|.*\n)*)", text, re.M):
        path, data = top / name, body[1:-1].replace("\n|", "\n").encode()
        data = zlib.decompress(base64.decodebytes(data)) if kind.endswith("bytes") else data
        if kind == "link":
            path.symlink_to(data.decode())
        elif kind.startswith("git"):
            histories.append((path, data))
        else:
            path.mkdir(exist_ok=True) if kind == "folder" else path.write_bytes(data)
            path.chmod(int(mode, 8))
    for folder, stream in histories:
        for part in ("objects", "refs"):
            (folder / part).mkdir()
        _git(folder, "fast-import", "--quiet", input=stream)
        for checkout in (folder, *folder.glob("worktrees/*")) if folder.name == ".git" else ():
            _git(checkout, "read-tree", "HEAD")


def _git(folder, *words, **options):
    argv = ["git", f"--git-dir={folder}", *words]
    return subprocess.run(argv, stdout=subprocess.PIPE, check=True, **options).stdout
