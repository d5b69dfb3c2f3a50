"""MCP servers for tests: the odd one on stdio, and behind HTTP with sessions and OAuth."""

import json
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from dexter.system.paths import Place
from tests.support import odd_mcp_server
from tests.support.command import json_lines
from tests.support.loopback import Loopback
from tests.support.users import User

BROWSER = f"{sys.executable} -c 'import sys, urllib.request as web; web.urlopen(sys.argv[1])'"


def declare(file=None, **servers):
    Path(file or Place.MCP.path).write_text(json.dumps({"mcpServers": servers}))


class OnStdio:
    def __init__(self, record, *habits):
        self._record = record
        arguments = ["-IS", odd_mcp_server.__file__, str(record), *habits]
        self.entry = {"command": sys.executable, "args": arguments}

    def _lines(self):
        return json_lines(self._record.read_text()) if self._record.exists() else []

    @property
    def pids(self):
        return [line["pid"] for line in self._lines() if "pid" in line]

    def got(self, method):
        return [line.get("params") for line in self._lines() if line.get("method") == method]


class Typist(User):
    """Answers every kind of question from the one list. None takes what is filled in."""

    async def confirm(self, title, message=""):
        return await self.select(title, ["No", "Yes"]) == "Yes"

    async def input(self, title, default="", *, secret=False):
        self.questions.append(title)
        answer = self.answers.pop(0) if self.answers else None
        answer = await answer() if callable(answer) else answer
        return default if answer is None else answer


class OnHttp(Loopback):
    """With `guarded` it wants a token. Each refresh token serves once."""

    def __init__(self, guarded=False):
        super().__init__(_Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.entry = {"url": f"{self.origin}/mcp"}
        self.odd, self.guarded = odd_mcp_server.Odd(), guarded
        self.sessions, self.tokens, self.grants, self.calls = set(), set(), [], []


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_DELETE(self):
        self._send(200)

    def do_GET(self):
        origin, (path, _, query) = self.server.origin, self.path.partition("?")
        if path == "/.well-known/oauth-protected-resource/mcp":
            self._send(200, {"resource": f"{origin}/mcp", "authorization_servers": [origin]})
        elif path == "/.well-known/oauth-authorization-server":
            ends = {
                f"{n}_endpoint": f"{origin}/{n}" for n in ("authorization", "token", "registration")
            }
            can = {
                "code_challenge_methods_supported": ["S256"],
                "response_types_supported": ["code"],
            }
            self._send(200, {"issuer": origin, **ends, **can})
        elif path == "/authorization":
            asked = dict(parse_qsl(query))
            answer = urlencode({"code": "granted", "state": asked["state"]})
            self._send(302, Location=f"{asked['redirect_uri']}?{answer}")
        else:
            self._send(405)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path == "/registration":
            self._send(201, json.loads(body) | {"client_id": "registered"})
        elif self.path == "/token":
            self._token(dict(parse_qsl(body)))
        else:
            self._mcp(json.loads(body))

    def _token(self, asked):
        grants = self.server.grants
        if asked.get("refresh_token") not in (None, f"refresh-{len(grants)}"):
            return self._send(400, {"error": "invalid_grant"})
        grants.append(asked["grant_type"])
        self.server.tokens.add(f"Bearer access-{len(grants)}")
        tokens = {f"{kind}_token": f"{kind}-{len(grants)}" for kind in ("access", "refresh")}
        return self._send(200, tokens | {"token_type": "Bearer", "expires_in": 3600})

    def _mcp(self, message):
        server, session = self.server, self.headers["mcp-session-id"]
        if server.guarded and self.headers["authorization"] not in server.tokens:
            return self._send(401, **{"WWW-Authenticate": 'Bearer error="invalid_token"'})
        if message.get("method") == "initialize":
            server.sessions.add(session := f"session-{id(message)}")
        if session not in server.sessions:
            return self._send(404)
        server.calls += [message["params"]["name"]] if message["method"] == "tools/call" else []
        answer = server.odd.answer(message)
        return self._send(200 if answer else 202, answer, **{"Mcp-Session-Id": session})

    def _send(self, status, value=None, **headers):
        body = json.dumps(value).encode() if value else b""
        self.send_response(status)
        headers |= {"Content-Type": "application/json", "Content-Length": str(len(body))}
        for name, text in headers.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(body)
