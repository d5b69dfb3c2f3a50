"""The scripted server's socket side."""

import itertools
import json
import select
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from dexter.testing import streams
from dexter.testing.protocols import Protocol
from dexter.testing.script import PATHS, Call, Failure, Raw, Reply, Request, Step
from dexter.testing.streams import as_json, as_raw

_POLL_SECONDS = 0.01


class ScriptedServer:
    """Answers each model request with the next step. Use it as a context manager.

    A request that a real server would refuse, or one after the script's end, gets a 400, and
    leaving the `with` block then raises `AssertionError`.
    """

    def __init__(self, *steps: Step, otherwise: "Step | None" = None) -> None:
        self.requests: list[Request] = []
        """The model requests so far."""
        self._refusals: list[str] = []
        """Why requests were refused. A test that expects a refusal clears this."""
        self.otherwise = otherwise
        """The step for every request after the script's end."""
        self.pages: dict[str, Any] = {}
        """For other paths, such as `/v1/models`: JSON, a `Failure`, a `Raw`, or a function from
        `Request` to one of these."""
        self._steps = deque(steps)
        self._serials = itertools.count(1)
        self._lock = threading.Lock()
        self._socket = _Listener(self)
        self._thread = threading.Thread(
            target=self._socket.serve_forever, args=(_POLL_SECONDS,), daemon=True
        )
        self.url = f"http://127.0.0.1:{self._socket.server_port}"

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._socket.close()
        if self._refusals and kind is None:
            raise AssertionError(f"The scripted server refused: {'; '.join(self._refusals)}")

    def script(self, *steps: Step) -> None:
        """Add steps to the end of the script."""
        self._steps.extend(steps)

    def base_url(self, api: str) -> str:
        """The `baseUrl` for a provider whose `api` is this."""
        return self.url + PATHS[api][0]

    def install(self, agent_dir: Path, **fields: Any) -> None:
        """Write a models.json with `scripted/model`, the default, and `scripted-anthropic/model`.

        `fields` are those of a model in that file, such as `contextWindow` or `cost`.
        """
        model = {"id": "model", "contextWindow": 128_000, **fields}
        shared = {"apiKey": "scripted-key", "models": [model]}
        providers = {
            "scripted": {"api": "openai-completions", "baseUrl": f"{self.url}/v1", **shared},
            "scripted-anthropic": {"api": "anthropic-messages", "baseUrl": self.url, **shared},
        }
        path = agent_dir / "models.json"
        if path.exists() and json.loads(path.read_bytes())["providers"].keys() - providers.keys():
            raise FileExistsError(f"{path} has other providers; install into an empty folder")
        agent_dir.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"providers": providers}, indent=2))

    def _answer(self, request: Request) -> Raw:
        if not request.api:
            page = self.pages.get(request.path)
            page = page(request) if callable(page) else page
            if isinstance(page, Failure | Raw):
                return as_raw(page, request, 0)
            return as_json({"error": "not found"}, 404) if page is None else as_json(page, 200)
        problems = streams.problems(request)
        with self._lock:
            self.requests.append(request)
            serial = next(self._serials)
            step = self._steps.popleft() if self._steps and not problems else self.otherwise
        try:
            while callable(step) and not problems:
                step = step(request)
        except Exception as error:
            problems = [f"a step raised {error!r}"]
        if not problems and isinstance(step, str | Call | Reply | Failure | Raw):
            return as_raw(step, request, serial)
        lack = "the script has ended" if step is None else f"a {type(step).__name__} is no step"
        self._refusals.append(reason := f"request {serial}: {', '.join(problems) or lack}")
        refusal = Failure(400, {"type": "invalid_request_error", "message": reason})
        return as_raw(refusal, request, serial)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, owner: ScriptedServer) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.owner = owner
        self.connections: set[socket.socket] = set()

    def server_bind(self) -> None:
        """Without the base class's look-up of the host's name, which can take seconds."""
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def close(self) -> None:
        self.shutdown()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            with suppress(OSError):
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        body, arrived = self.rfile.read(length), time.monotonic()
        if len(body) < length:
            raise ConnectionError("the client left in the middle of its request")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path.partition("?")[0], headers, body, arrived)
        try:
            self._send(self.server.owner._answer(request), streams.protocol_of(request))
        except OSError:
            request._abandoned = True
            raise

    do_GET = do_POST

    def _send(self, response: Raw, protocol: Protocol) -> None:
        self.send_response(response.status)
        fields = {"content-type": protocol.content_type, "transfer-encoding": "chunked"}
        for name, value in {**fields, **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in response.chunks:
            if data := chunk if isinstance(chunk, bytes) else protocol.frame(chunk):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            if response.pause_seconds:
                self._wait(response.pause_seconds)
        if response.then == "hang":
            self._wait(None)
        if response.then == "end":
            self.wfile.write(b"0\r\n\r\n")
        else:
            self.close_connection = True

    def _wait(self, seconds: float | None) -> None:
        poll = select.poll()  # `select` takes no descriptor above 1023
        poll.register(self.connection, select.POLLIN)
        if poll.poll(None if seconds is None else seconds * 1000):
            raise ConnectionError("the client left")

    def log_message(self, format: str, *args: Any) -> None:
        """Tests want no access log."""
