"""Listening on loopback until we are cancelled."""

import asyncio
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import uvicorn

from dexter.frontends.web.access import HOST, AccessCheck
from dexter.frontends.web.app import application
from dexter.frontends.web.starting.demo import Demo
from dexter.system.errors import InputError

_TOKEN_BYTES = 24


async def serve(
    here: Path, port: int, ready: Callable[[str], None], demo: Demo | None = None
) -> None:
    """`ready` gets the address. Port 0 is any free one. Requests under way are finished."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise InputError(f"Port {port} cannot be used ({cause}); choose another.") from None
    with listener:
        # asyncio sets this only on sockets of its own. Without it a small body waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token, port = secrets.token_hex(_TOKEN_BYTES), listener.getsockname()[1]
        config = uvicorn.Config(
            AccessCheck(application(here, token, demo), token, port),
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="critical",
            access_log=False,
            proxy_headers=False,
            server_header=False,
        )
        server = uvicorn.Server(config)
        server.capture_signals = nullcontext  # type: ignore[method-assign,assignment]
        ready(f"http://{HOST}:{port}/?token={token}")
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await asyncio.shield(serving)
        finally:
            server.should_exit = True
            await serving
