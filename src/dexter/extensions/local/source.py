"""From what the user typed to a GGUF file on this machine."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from dexter.extensions.local.selection import model_name
from dexter.system.errors import InputError

STARTER = "starter"
_REPO = re.compile(
    r"(?:(?:https://)?(?:hf|huggingface)\.co/)?(\w[\w.-]*/\w[\w.-]*)"
    r"(?::(.+)|/(?:(?:blob|resolve|tree)/main(?:/|\Z))?([^?]*)(?:\?.*)?)?"
)


def fetch(source: str, say: Callable[[str], None]) -> tuple[Path, str]:
    """The file and the name to serve it under."""
    if source == STARTER:
        from dexter.extensions.local import starter

        return starter.fetch(say), STARTER
    path = Path(os.path.abspath(os.path.expanduser(source)))  # parts are found beside a link
    repo = _REPO.fullmatch(source)
    if not path.is_file():
        if path.is_dir():
            raise InputError(f"{path} is a folder; name the GGUF file in it.")
        mistyped = path.suffix.lower() == ".gguf" and ":" not in source and path.parent.is_dir()
        if not repo or mistyped or repo[1].lower().endswith(".gguf"):
            raise InputError(
                f"There is no file {path}; name a GGUF file, a Hub repository as OWNER/NAME, or "
                f"`{STARTER}`."
            )
        from dexter.extensions.local import hub

        path = hub.fetch_gguf(repo[1], repo[2] or repo[3] or "", say)
    return path, re.sub(r"[^\w.+-]+", "-", model_name(path.name)) or "model"
