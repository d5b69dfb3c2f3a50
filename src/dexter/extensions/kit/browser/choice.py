"""Which browser the tools use."""

import os
import shutil
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec import Struct

from dexter.extensions.kit.troy import endpoint
from dexter.extensions.kit.troy.endpoint import Endpoint

CDP_VARIABLE = "DEXTER_BROWSER_CDP_URL"
NONE = f"No Chrome or Chromium was found. Install one, or name a running one in {CDP_VARIABLE}."
_PROGRAMS = (
    *("google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "chrome"),
    *("/opt/google/chrome/chrome", "/snap/bin/chromium"),
    *(
        f"{folder}/{name}.app/Contents/MacOS/{name}"
        for name in ("Google Chrome", "Chromium")
        for folder in ("/Applications", "~/Applications")
    ),
)


class Attach(Struct, frozen=True):
    """A browser that runs already, and so counts as the user's own."""

    url: str
    """It may hold a key."""
    troy: Endpoint | None = None

    def __str__(self) -> str:
        return "the running Troy" if self.troy else f"the browser at {CDP_VARIABLE}"


class Launch(Struct, frozen=True):
    program: str

    def __str__(self) -> str:
        return self.program


def devtools_ports() -> set[int]:
    """Of the user's own browsers. A page there lists all their tabs, and another closes one."""
    ports = [troy.port for troy in endpoint.running()]
    with suppress(ValueError):
        ports.append(urlsplit(os.environ.get(CDP_VARIABLE, "").strip()).port)
    return set(filter(None, ports))


def choose() -> Attach | Launch | None:
    if url := os.environ.get(CDP_VARIABLE, "").strip():
        return Attach(url)
    for troy in endpoint.running():
        if troy.port:
            return Attach(f"http://127.0.0.1:{troy.port}", troy)
    found = (shutil.which(os.path.expanduser(name)) for name in _PROGRAMS)
    return next((Launch(os.path.abspath(program)) for program in found if program), None)
