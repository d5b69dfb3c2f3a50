"""An OAuth server on a scripted server's pages, and a provider that signs in there."""

import base64
import hashlib
import json
from urllib.parse import parse_qsl, urlencode, urlsplit

from dexter.ai.login import flow, stored
from dexter.ai.providers import Providers
from dexter.system.paths import Place
from dexter.testing import Raw
from tests.support.wire import provider, write_providers

CLIENT, USER_CODE = "own-client", "WXYZ-1234"


def refusal(error, status=400):
    return Raw([json.dumps({"error": error}).encode()], status=status)


class Issuer:
    """Each code and each refresh token serves once."""

    def __init__(self, server, agent_dir, **oauth):
        self.server, self.grants, self.polls, self.issued = server, [], [], 0
        self.device = {"device_code": "dev", "user_code": USER_CODE, "interval": 0}
        self.device["verification_uri"] = f"{server.url}/activate"
        self._asked = None
        server.pages |= {"/token": self.token, "/keys": self._key, "/device": lambda _: self.device}
        urls = {f"{name}Url": f"{server.url}/{name}" for name in ("authorize", "token", "device")}
        client = {"clientId": CLIENT, "scope": "chat", **urls, **oauth}
        write_providers(agent_dir, {"own": provider(server, "m", oauth=client)})

    def approve(self, page):
        """The address to which the browser is sent back."""
        asked = self._asked = dict(parse_qsl(urlsplit(page).query))
        assert asked["code_challenge_method"] == "S256"
        if "callback_url" in asked:
            return f"{asked['callback_url']}?code=the-code"
        assert (asked["response_type"], asked["client_id"]) == ("code", CLIENT)
        return f"{asked['redirect_uri']}?{urlencode({'code': 'the-code', 'state': asked['state']})}"

    def logged_in(self, expires=1):
        """As if the user had signed in earlier."""
        tokens = self._tokens()
        entry = {"type": "oauth", "expires": expires}
        entry |= {"access": tokens["access_token"], "refresh": tokens["refresh_token"]}
        Place.AUTH.path.write_text(json.dumps({"own": entry}))

    def token(self, request):
        assert request.headers["content-type"] == "application/x-www-form-urlencoded"
        fields = dict(parse_qsl(request.body.decode()))
        self.grants.append(kind := fields["grant_type"].rpartition(":")[2])
        if kind == "device_code" and self.polls:
            return self.polls.pop(0)
        if kind == "authorization_code":
            valid = fields["redirect_uri"] == self._asked["redirect_uri"] and self._proven(fields)
        else:
            valid = fields[kind] in ("dev", f"refresh-token-{self.issued}")
        return (
            self._tokens() if valid and fields["client_id"] == CLIENT else refusal("invalid_grant")
        )

    def _key(self, request):
        return {"key": "sk-or-$issued-key"} if self._proven(request.json) else refusal("no", 403)

    def _proven(self, fields):
        asked, self._asked = self._asked, None
        digest = hashlib.sha256(fields["code_verifier"].encode()).digest()
        challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        return (fields["code"], challenge) == ("the-code", asked["code_challenge"])

    def _tokens(self):
        self.issued += 1
        tokens = {f"{kind}_token": f"{kind}-token-{self.issued}" for kind in ("access", "refresh")}
        return tokens | {"token_type": "Bearer", "expires_in": 3600}


class User:
    """Has one key to give. `browse` takes the page that was shown, and gives what is pasted."""

    def __init__(self, key=None, browse=None):
        self.told, self._key, self._browse = [], key, browse
        self.tell = self.warn = self.told.append

    async def key(self, title):
        return self._key

    async def value(self, title):
        return ""

    async def wait(self, title):
        return await self._browse(self.told[-1].splitlines()[-1])


async def log_in(name, way="key", **answers):
    """What the user was told."""
    await flow.log_in(Providers({}), name, user := User(**answers), way)
    return "\n".join(user.told)


def tokens_of(name):
    login = stored.read()[name]
    return login.access, login.refresh


def bearers(server):
    return [request.headers["authorization"].removeprefix("Bearer ") for request in server.requests]


def holders(folder, text):
    """The names of the files that have it."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if text.encode() in path.read_bytes()]
