"""The packages of an optional extra, and how to get them."""

import shlex
import sys
from importlib.util import find_spec

from dexter.system.errors import InputError

GRAMMARS = tuple(
    f"tree_sitter_{name}"
    for name in ("c", "cpp", "go", "java", "javascript", "python", "rust", "typescript")
)
"""What `trove_query` needs of the extra `kit`."""


def installed(*modules: str) -> bool:
    try:
        return all(map(find_spec, modules))
    except ModuleNotFoundError:  # the parent of a dotted name
        return False


def require(extra: str, who: str, *modules: str) -> None:
    """`who` is the plural subject of the error's sentence."""
    if not installed(*modules):
        raise InputError(f"{who} need the extra `{extra}`; run `{_install_command(extra)}`.")


def _install_command(extra: str) -> str:
    """Names the packages, which holds however Dexter was installed. It is not on PyPI itself."""
    from importlib import metadata

    marked = (line.partition(";") for line in metadata.requires("dexter-harness") or ())
    packages = [package.strip() for package, _, marker in marked if f"'{extra}'" in marker]
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *packages])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *packages])
