"""What a start may load. The times themselves are measured by `make bench`."""

import os
import subprocess
import sys

import pytest

from dexter.cli.commands import COMMANDS
from tests.support.command import dexter

ALLOWED_LIBRARIES = {"dexter", "msgspec", "curl_cffi", "_cffi_backend", "cffi", "certifi"}


def imported(*arguments):
    done = dexter(*arguments, env={**os.environ, "PYTHONVERBOSE": "1"})
    assert done.returncode == 0
    lines = (line for line in done.stderr.splitlines() if line.startswith("import '"))
    return {line.split("'")[1] for line in lines}


def test_version_loads_no_library():
    modules = imported("--version")
    assert {name for name in modules if name.startswith("dexter")} == {"dexter", "dexter.cli"}
    assert not modules & {"asyncio", "argparse", "msgspec", "curl_cffi"}


def test_a_run_loads_only_msgspec_and_the_http_client(server):
    server.script("ok")
    modules = imported("-p", "hi")
    assert not modules & {f"dexter.cli.{name}" for name in COMMANDS}
    added = {name.partition(".")[0] for name in modules - imported("--version")}
    generated = ("_sysconfigdata", "_missing_stdlib_info")  # Python's own, but not in its list
    libraries = {name for name in added - sys.stdlib_module_names if not name.startswith(generated)}
    optional = {"typing_extensions"}  # msgspec uses it if something else has installed it
    assert {"msgspec", "curl_cffi"} <= libraries <= ALLOWED_LIBRARIES | optional


@pytest.mark.parametrize(
    "theirs", ["from curl_cffi import Session", "from curl_cffi.requests import Session"]
)
def test_a_program_that_imports_us_still_gets_the_whole_of_curl_cffi(theirs):
    ours = "from dexter.ai.transport import Curl"
    same = "assert curl_cffi.Curl is Curl and curl_cffi.requests.Session is Session"
    source = (
        f"{ours}; {theirs}; import curl_cffi; {same}; assert curl_cffi.__version__[0].isdigit()"
    )
    subprocess.run([sys.executable, "-c", source], check=True)
