"""The packages of the extra `local`, and how to get them."""

import shlex
import sys
from importlib import metadata
from importlib.util import find_spec

from dexter.system.errors import InputError

_MODULES = ("gguf", "huggingface_hub", "numpy", "xllamacpp")


def require_extra() -> None:
    if not all(map(find_spec, _MODULES)):
        raise InputError(f"Local models need the extra `local`; run `{_install_command()}`.")


def _install_command() -> str:
    """Names the packages, which holds however Dexter was installed. It is not on PyPI itself."""
    marked = (line.partition(";") for line in metadata.requires("dexter-harness") or ())
    packages = [package.strip() for package, _, marker in marked if "'local'" in marker]
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *packages])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *packages])
