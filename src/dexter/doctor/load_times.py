"""A program that loads the extensions as a session does, and writes down what each one took.

A process of its own has imported only what a session has, and can be given up on.
"""

import importlib
import os
import sys
import time
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dexter.agent import events
from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.guard.secrets import Secrets
from dexter.runtime.extension_api import SetupFunction
from dexter.runtime.extensions import Extensions
from dexter.runtime.lineage import ALONE
from dexter.runtime.loading import find_project
from dexter.runtime.settings import load_settings
from dexter.system.journal import Journal

_START_PATH = "dexter.cli.agent"


class Timing(Struct, frozen=True):
    kind: Literal["began", "loaded", "warned", "over"]
    text: str = ""
    """An extension's name, or a warning."""
    seconds: float = 0


def _measure(timings: Journal) -> None:
    importlib.import_module(_START_PATH)
    masks = Secrets(Credentials(Providers({})), lambda said: None)
    project = find_project(Path.cwd(), None).folder
    settings = load_settings(project)
    mark = time.perf_counter()  # a built-in is imported before its `_load`

    class Timed(Extensions):
        def _load(self, name: str, source: Path | SetupFunction) -> None:
            nonlocal mark
            timings.append(Timing("began", name))
            super()._load(name, source)
            timings.append(Timing("loaded", name, time.perf_counter() - mark))
            mark = time.perf_counter()

    def hear(event: events.Event) -> None:
        if isinstance(event, events.Notice):
            timings.append(Timing("warned", masks.mask(event.message)))

    bus = Timed(settings, (), True, project, ALONE).bus
    bus.subscribe(hear)
    bus.release()
    timings.append(Timing("over"))


if __name__ == "__main__":
    _measure(Journal(Path(sys.argv[1])))
    os._exit(0)  # an extension may have left a thread
