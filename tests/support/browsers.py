"""A web of the test's own, and a real Chromium that can reach nothing else."""

import re
import shlex
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address

from dexter.extensions.kit import addresses
from tests.support.loopback import Loopback
from tests.support.peers import program


class Web(Loopback):
    """Chromium's proxy, which answers for every host itself and forwards nothing.

    A page is HTML, a status with headers, or a function of the request's body that gives either.
    """

    def __init__(self):
        super().__init__(_Handler)
        self.url, self.pages, self.requests = f"http://127.0.0.1:{self.server_port}", {}, []

    def handle_error(self, *request):
        """A browser hangs up when it likes."""

    def asked(self, part):
        return [request for request in self.requests if part in request]

    def install_chromium(self, folder):
        """As the first program that Dexter looks for. Each start leaves `pid` and `ppid` there."""
        flags = [
            f"--proxy-server={self.url}",
            "--proxy-bypass-list=<-loopback>",  # or link-local addresses would bypass it too
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            *("--disable-software-rasterizer", "--in-process-gpu"),
        ]
        folder.mkdir()
        (path := folder / "google-chrome").write_text(
            f"#!/bin/sh\necho $$ > {folder}/pid; echo $PPID > {folder}/ppid\n"
            # Chromium's own address bar is a web page, which costs a third of each start.
            'for flag; do shift; case $flag in --disable-features=*) flag="$flag,'
            'WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess";; '
            'esac; set -- "$@" "$flag"; done\n'
            f'exec {shlex.join([program("chromium"), *flags])} "$@"\n'
        )
        path.chmod(0o755)
        return path


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["content-length"] or 0)).decode()
        self.server.requests.append(f"{self.command} {self.path} {body}".strip())
        path = re.sub(r"^http://[^/]*|\?.*", "", self.path)
        page = self.server.pages.get(path, (404, {}))
        page = page(body) if callable(page) else page
        status, headers = (200, {}) if isinstance(page, str) else page
        self.send_response(status)
        for name, value in {"content-type": "text/html; charset=utf-8", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((page if isinstance(page, str) else "Not here").encode())

    do_POST = do_CONNECT = do_GET

    def log_message(self, *arguments):
        pass


def answer_look_ups(monkeypatch):
    """No name server is asked: `router.test` is private, and other names are unknown."""

    async def look_up(host):
        return (ip_address("10.9.8.7"),) if host == "router.test" else ()

    monkeypatch.setattr(addresses, "look_up", look_up)


def ref(text, line):
    """Of the first line of a snapshot that starts so."""
    found = re.search(rf"- {re.escape(line)}.*?\[ref=(e\d+)\]", text)
    assert found, text
    return found[1]
