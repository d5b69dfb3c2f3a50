"""A stand-in for the Hugging Face Hub, on loopback."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

from tests.support.loopback import Loopback

COMMIT = "a" * 40
_ROUTE = re.compile(r"/(?:api/models/)?([^/]+/[^/]+)(?:/resolve/([^/]+)/(.+))?")


class FakeHub(Loopback):
    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}
        """The content of each file, by repository and path."""
        self.gated = set()
        self.claimed_sizes = {}
        self.stalled = set()
        """Files whose download stops halfway, until the hub closes."""
        self.downloads = []
        self.closing = threading.Event()

    def __exit__(self, *_):
        self.closing.set()
        super().__exit__()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        route = _ROUTE.fullmatch(unquote(urlsplit(self.path).path))
        repo, revision, file = route.groups() if route else (None, None, None)
        if repo not in hub.repos:
            self._head(401, 0, {"X-Error-Code": "RepoNotFound"})
        elif not file:
            siblings = [{"rfilename": name} for name in hub.repos[repo]]
            body = json.dumps({"id": repo, "sha": COMMIT, "siblings": siblings}).encode()
            self._head(200, len(body), {})
            self.wfile.write(body)
        elif repo in hub.gated:
            self._head(401, 0, {"X-Error-Code": "GatedRepo"})
        else:
            self._file(file, hub.repos[repo][file], revision)

    do_HEAD = do_GET

    def _file(self, name, body, revision):
        hub = self.server
        headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()}"', "X-Repo-Commit": revision}
        self._head(200, hub.claimed_sizes.get(name, len(body)), headers)
        if self.command == "GET":
            hub.downloads.append(name)
            self.wfile.write(body[: len(body) // 2] if name in hub.stalled else body)
            if name in hub.stalled:
                hub.closing.wait()

    def _head(self, status, size, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(size)}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
