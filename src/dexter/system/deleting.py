"""Deleting a folder in which a project's commands have run."""

import os
import shutil
import stat
from pathlib import Path


def delete_folder(folder: Path) -> None:
    """If it exists."""
    if not folder.is_dir():
        return
    try:
        shutil.rmtree(folder)
    except PermissionError:  # Go, for one, leaves folders that cannot be written
        folder.chmod(stat.S_IRWXU)
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder)
