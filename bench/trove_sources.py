"""The packages on which `trove_query` is measured, fetched into `.peers/sources/`.

Usage: python -m bench.trove_sources NAME...
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts import peers

FOLDER = peers.FOLDER / "sources"
_PIP = [sys.executable, "-m", "pip", "download", "-q", "--disable-pip-version-check", "--no-deps"]
_APT = ["apt-get", "download", "-qq"]  # these versions are Debian 12's
_SOURCES = {
    "scrapy": ([*_PIP, "--no-binary", "scrapy", "scrapy==2.11.2"], "*-2.11.2"),
    "webpack": (["npm", "pack", "--silent", "webpack@5.94.0"], "package"),
    "go-git": ([*_APT, "golang-github-go-git-go-git-dev=5.4.2-3"], "usr/share/gocode/src/*/*/*"),
    "cargo": ([*_APT, "librust-cargo-dev=0.66.0-1"], "usr/share/cargo/registry/*"),
    "sympy": ([*_PIP, "sympy==1.13.3"], "sympy"),
}
"""The command that downloads each one's archive, and the package's folder in that."""


def source(name: str) -> Path:
    """Its folder, which is fetched if it is not there."""
    if not (home := FOLDER / name).exists():
        command, inner = _SOURCES[name]
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            subprocess.run(command, check=True, cwd=scratch, stdout=sys.stderr)
            (archive,) = Path(scratch).iterdir()
            if archive.suffix == ".deb":
                subprocess.run(["dpkg-deb", "--extract", archive, scratch], check=True)
            else:
                shutil.unpack_archive(archive, scratch, "zip" if archive.suffix == ".whl" else None)
            next(Path(scratch).glob(inner)).rename(home)
    return home


if __name__ == "__main__":
    for wanted in sys.argv[1:]:
        source(wanted)
