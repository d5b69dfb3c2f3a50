"""A virtual environment for a worktree, laid over the user's.

It has the user's packages but the worktree's code, and what is installed into it leaves the user's
alone. A plain copy would run the user's interpreter through each script's first line.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

from dexter.swarm.worktrees.moving import Move

_MAX_SHEBANG_BYTES = 127
_MAX_SCRIPT_BYTES = 1024 * 1024
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*t?")
# The second form is what pip and uv write for a long path, or one with a space.
_PYTHON_SCRIPT = re.compile(rb"#!.*/(python|pypy)[\d.]*.*\n|#!/bin/sh\n'''exec' .*\n' '''\n")


def is_venv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") and os.path.isdir(folder / "bin")


def redirecting_source(move: Move, call: str, *arguments: object) -> bytes:
    """`redirect.py`, ending in a call of one of its functions."""
    words = ", ".join(map(ascii, ([*map(str, move.checkouts)], str(move.worktree), *arguments)))
    return Path(__file__).with_name("redirect.py").read_bytes() + f"\n{call}({words})\n".encode()


def layer_over(venv: Path, layer: Path, move: Move) -> None:
    (layer / "bin").mkdir(parents=True)
    shutil.copyfile(venv / "pyvenv.cfg", layer / "pyvenv.cfg", follow_symlinks=False)
    (layer / "lib64").symlink_to("lib")
    for packages in venv.glob("lib/*/site-packages"):
        own = layer / packages.relative_to(venv)
        own.mkdir(parents=True)
        # As one line, since a module would be hidden by that of a layer over this one.
        source = redirecting_source(move, "inherit", str(packages))
        (own / "zz_dexter_worktree.pth").write_text(f"import sys; exec({source!r}, {{}})\n")
    for program in (venv / "bin").iterdir():
        _lay_program(program, layer / "bin" / program.name, move)


def _lay_program(program: Path, target: Path, move: Move) -> None:
    if _INTERPRETER.fullmatch(program.name):
        target.symlink_to(program.resolve())
        return
    small = not program.is_symlink() and program.is_file()
    text = program.read_bytes() if small and program.stat().st_size < _MAX_SCRIPT_BYTES else b""
    if program.name.startswith("activate"):
        venv, layer = (os.fsencode(path.parents[1]) for path in (program, target))
        target.write_bytes(text.replace(venv, layer))
    elif start := _PYTHON_SCRIPT.match(text):
        target.write_bytes(_shebang(target.with_name("python")) + text[start.end() :])
        target.chmod(0o755)
    elif program.is_symlink() and not program.resolve().is_relative_to(
        program.parents[1].resolve()
    ):
        target.symlink_to(move.moved(program.resolve()))
    else:
        target.symlink_to(program)


def _shebang(python: Path) -> bytes:
    line = os.fsencode(f"#!{python}")
    if len(line) > _MAX_SHEBANG_BYTES or len(line.split()) > 1:
        line = os.fsencode(f"#!/bin/sh\n'''exec' {shlex.quote(str(python))} \"$0\" \"$@\"\n' '''")
    return line + b"\n"
