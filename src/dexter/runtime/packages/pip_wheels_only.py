"""pip, unable to build. `--only-binary` lets through a dependency that is given as a URL."""

import os
import runpy
import sys
from typing import Any

REFUSED = 77


def _refuse_builds(event: str, details: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen" and details[0] == sys.executable:
        os._exit(REFUSED)


if __name__ == "__main__":
    sys.addaudithook(_refuse_builds)
    runpy.run_module("pip", run_name="__main__", alter_sys=True)
