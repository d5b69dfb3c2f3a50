"""Starting the server, and waiting until it answers."""

import os
import re
import socket
import sys
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from dexter.extensions.local import SERVICE
from dexter.system import services
from dexter.system.errors import DexterError, InputError
from dexter.system.services import Service
from dexter.system.text import one_line

HOST = "127.0.0.1"
_POLL_SECONDS = 0.05
_ANSWER_SECONDS = 5.0
_REASON_CHARS = 300
_LOGGED_ERROR = re.compile(r"^[\d.]+ E (?:\w+ +)?[\w()]+: +(.+)", re.MULTILINE)
# What Python and the GPU drivers need. A list of what to keep cannot let a key through.
_PASSED_VARIABLES = re.compile(
    r"PATH|HOME|TMPDIR|LANG|LC_\w+|PYTHON(PATH|HOME|USERBASE)|(DY)?LD_LIBRARY_PATH"
    r"|(CUDA|GGML|HIP|HSA|OMP|ROCR|VK)_\w+"
)


def free_port(wanted: int | None) -> int:
    """`wanted` if it can be used; without one, any free port."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as the server does
        try:
            probe.bind((HOST, wanted or 0))
        except OSError as error:
            raise InputError(
                f"Port {wanted} cannot be used ({error.strerror}); choose another or leave --port "
                "out."
            ) from error
        return int(probe.getsockname()[1])


def launch(file: Path, name: str, port: int, window: int, heed: Callable[[], None]) -> Service:
    """Return once the model is loaded. On any other ending, nothing is left running. `heed` is
    called while it loads, and may raise."""
    script = str(Path(__file__).with_name("serve.py"))
    argv = [sys.executable, "-P", script, str(file), name, str(port), str(window)]
    env = {key: value for key, value in os.environ.items() if _PASSED_VARIABLES.fullmatch(key)}
    url = f"http://{HOST}:{port}/v1"
    details = {"url": url, "model": name, "file": str(file), "window": str(window)}
    with services.starting(SERVICE, argv, env, details) as service:
        while not answers(service):
            heed()
            if not service.alive:
                raise DexterError(_failure(file))
            time.sleep(_POLL_SECONDS)
    return service


def answers(service: Service) -> bool:
    """The server says 503 while it loads."""
    address = urlsplit(service.details["url"]).netloc
    with closing(HTTPConnection(address, timeout=_ANSWER_SECONDS)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False


def _failure(file: Path) -> str:
    log = services.log_path(SERVICE)
    text = log.read_text(errors="replace")
    if logged := _LOGGED_ERROR.search(text):
        reason = logged[1]
    elif "Traceback" in text:
        reason = text.strip().splitlines()[-1]
    else:
        reason = "it was killed or crashed; if memory is short, try a smaller --context or model"
    return f"The server could not load {file.name} ({one_line(reason, _REASON_CHARS)}); see {log}."
