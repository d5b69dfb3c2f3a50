"""What a command needs of the machine that it runs on, before it starts. Portable."""

import os
import shutil
import tempfile
from pathlib import Path

from dexter.system.errors import ToolError


def prepare(
    cwd: Path, shell: str, wanted: str | None, search_path: str | None, script: bytes | None
) -> tuple[Path, str, Path | None, str]:
    """The folder to run in, the shell unless it is known, a file with `script`, and a note."""
    note = ""
    if not shell:
        if found := shutil.which(os.path.expanduser(wanted or "bash"), path=search_path):
            shell = os.path.abspath(found)
        elif wanted:
            raise ToolError(f"The shellPath setting, {wanted}, is not a program; correct it.")
        else:
            shell, note = "/bin/sh", "[There is no bash on PATH; commands run in /bin/sh]\n"
    folder = next(folder for folder in (cwd, *cwd.parents) if folder.is_dir())
    if folder != cwd:
        note += f"[{cwd} no longer exists; this ran in {folder}]\n"
    if script is None:
        return folder, shell, None, note
    with tempfile.NamedTemporaryFile("wb", prefix="dexter-", delete=False) as file:
        file.write(script)
    return folder, shell, Path(file.name), note
