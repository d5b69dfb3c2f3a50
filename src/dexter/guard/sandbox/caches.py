"""Where package managers keep downloads. Their programs and settings are left out."""

import os
import shutil
import sys
from pathlib import Path

from dexter.guard.places import real, within

_GRADLE = ("caches", "wrapper", "daemon", "native", "notifications", "workers", ".tmp")
# The runtime that needs it, the variable that moves it, its usual place, and its writable parts.
_CACHES: tuple[tuple[str, str, str, tuple[str, ...]], ...] = (
    ("python3", "PIP_CACHE_DIR", "{cache}/pip", ("",)),
    ("python3", "UV_CACHE_DIR", "{xdg}/uv", ("",)),
    ("poetry", "POETRY_CACHE_DIR", "{cache}/pypoetry", ("",)),
    ("node", "npm_config_cache", "{home}/.npm", ("",)),
    ("node", "npm_config_devdir", "{cache}/node-gyp", ("",)),
    ("node", "COREPACK_HOME", "{xdg}/node/corepack", ("",)),
    ("pnpm", "PNPM_HOME", "{data}/pnpm", ("store",)),
    ("pnpm", "", "{cache}/pnpm", ("",)),
    ("yarn", "YARN_CACHE_FOLDER", "{cache}/yarn", ("",)),
    ("yarn", "YARN_GLOBAL_FOLDER", "{home}/.yarn/berry", ("",)),
    ("bun", "BUN_INSTALL_CACHE_DIR", "{home}/.bun/install/cache", ("",)),
    ("deno", "DENO_DIR", "{cache}/deno", ("",)),
    ("cargo", "CARGO_HOME", "{home}/.cargo", ("registry", "git")),
    ("go", "GOPATH", "{home}/go", ("pkg",)),
    ("go", "GOMODCACHE", "{home}/go/pkg", ("",)),
    ("go", "GOCACHE", "{cache}/go-build", ("",)),
    ("java", "GRADLE_USER_HOME", "{home}/.gradle", _GRADLE),
    ("java", "", "{home}/.m2", ("repository", "wrapper")),
    ("composer", "COMPOSER_CACHE_DIR", "{cache}/composer", ("",)),
    ("dotnet", "NUGET_PACKAGES", "{home}/.nuget/packages", ("",)),
    ("ccache", "CCACHE_DIR", "{cache}/ccache", ("",)),
)


def folders(home: Path) -> list[Path]:
    """Those that exist, and those that an installed runtime would make."""
    xdg = os.environ.get("XDG_CACHE_HOME") or home / ".cache"
    cache, data = xdg, os.environ.get("XDG_DATA_HOME") or home / ".local/share"
    if sys.platform == "darwin":
        cache, data = home / "Library/Caches", home / "Library"
    installed = set(filter(shutil.which, {runtime for runtime, *_ in _CACHES}))
    found = []
    for runtime, variable, usual, parts in _CACHES:
        moved = os.environ.get(variable) or os.environ.get(variable.upper(), "")
        base = moved.split(os.pathsep)[0] or usual.format(
            home=home, xdg=xdg, cache=cache, data=data
        )
        for folder in (real(Path(base, part)) for part in parts if base.startswith("/")):
            if (runtime in installed or os.path.isdir(folder)) and not within(home, folder):
                found.append(folder)
    return found
