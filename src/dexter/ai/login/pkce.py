"""Signing in with a browser, which brings a code back to a port of ours (RFC 7636 and 8252)."""

import base64
import hashlib
import secrets
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl, urlencode, urlsplit

from dexter.ai.login import oauth, redirect, stored

Visit = Callable[[str], Awaitable[str | None]]
"""Sends the user to a page. It may return what they pasted, or None if they gave up."""


async def sign_in(client: oauth.Client, visit: Visit) -> stored.Login | None:
    back = urlsplit(client.redirect_uri)
    with redirect.listener(back.hostname or "", back.port or 0, "oauth.redirectUri") as listener:
        attempt = _Attempt(client, listener.getsockname()[1])
        address = await redirect.returned(listener, attempt.answer_in, visit(attempt.page))
    fields = attempt.answer_in(address or "")
    return await attempt.exchange(fields) if fields else None


class _Attempt:
    def __init__(self, client: oauth.Client, port: int) -> None:
        self._client = client
        self._verifier, self._state = secrets.token_urlsafe(48), secrets.token_urlsafe(16)
        back = urlsplit(client.redirect_uri)
        self._back = back._replace(netloc=back.netloc + f":{port}" * (not back.port)).geturl()
        digest = hashlib.sha256(self._verifier.encode()).digest()
        challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        asked = client.opening | {"code_challenge": challenge, "code_challenge_method": "S256"}
        if client.dialect == "openrouter":  # it need not hand back a state, but keeps the path
            self._back += f"/{self._state}"
            asked["callback_url"] = self._back
        else:
            asked |= {"response_type": "code", "redirect_uri": self._back, "state": self._state}
        joint = "&" if "?" in client.authorize_url else "?"
        self.page = f"{client.authorize_url}{joint}{urlencode(asked)}"

    def answer_in(self, address: str) -> dict[str, str] | None:
        """The parameters, if the address answers this attempt and no other."""
        path, _, query = address.partition("#")[0].partition("?")
        fields = dict(parse_qsl(query))
        ours = self._state in (fields.get("state"), path.rpartition("/")[2])
        return fields if ours and fields.keys() & {"code", "error"} else None

    async def exchange(self, fields: dict[str, str]) -> stored.Login:
        client = self._client
        if "error" in fields:
            raise oauth.Refusal(client, fields)
        proof = {"code": fields["code"], "code_verifier": self._verifier}
        if client.dialect == "standard":
            return await oauth.grant(client, "authorization_code", redirect_uri=self._back, **proof)
        proof["code_challenge_method"] = "S256"
        key = (await oauth.post(client, client.token_url, proof)).get("key")
        if not (key and isinstance(key, str)):
            raise oauth.unusable(client, "tokenUrl")
        return stored.with_key(key)
