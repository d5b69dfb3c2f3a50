"""Unpacking a stranger's tar file, so that nothing lands or leads outside its folder."""

import os
import shutil
import tarfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath

from dexter.system.errors import DexterError
from dexter.system.text import one_line

MAX_MEMBERS = 50_000
MAX_BYTES = 512 * 1024 * 1024


def unpack(archive: Path, folder: Path) -> None:
    """Without the archive's top folder. Of links, only symbolic ones that stay inside are kept."""
    folder.mkdir()
    try:
        with tarfile.open(archive) as tar:
            links = _write_files(tar, folder)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise DexterError(f"Its archive is damaged ({error}); tell its author.") from error
    # Every folder exists by now, so nothing is ever written through a link.
    for path, target in links.items():
        with suppress(OSError):
            path.symlink_to(target)
    inside = folder.resolve()
    for path in [path for path in links if path.is_symlink() and not _stays(path, inside)]:
        path.unlink()


def _write_files(tar: tarfile.TarFile, folder: Path) -> dict[Path, str]:
    links, left = {}, MAX_BYTES
    for count, member in enumerate(tar):
        if count >= MAX_MEMBERS or (left := left - member.size) < 0:
            limits = f"{MAX_MEMBERS:,} files or {MAX_BYTES >> 20} MB"
            raise DexterError(f"It has over {limits}; download it yourself and install its path.")
        name = PurePosixPath(member.name)
        if name.is_absolute() or ".." in name.parts:
            where = one_line(member.name)
            raise DexterError(f"Its archive would write outside its folder ({where}); avoid it.")
        if len(name.parts) < 2:
            continue
        path = folder.joinpath(*name.parts[1:])
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.issym():
            links[path] = member.linkname
        elif member.isreg() and (content := tar.extractfile(member)):
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
            path.chmod(0o755 if member.mode & 0o100 else 0o644)
    return links


def _stays(link: Path, folder: Path) -> bool:
    return os.path.exists(link) and link.resolve().is_relative_to(folder)
