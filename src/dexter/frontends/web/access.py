"""Who may ask, and what a browser may do with the answer. Every request passes here first."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
FILES = "/files/"
"""The token follows it in a path, since a module's imports keep no query and send no header."""
_HTTP_PORT = 80
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "connect")),
    "img-src 'self' data:",
    *(f"{name} 'none'" for name in ("base-uri", "form-action", "frame-ancestors", "trusted-types")),
    "require-trusted-types-for 'script'",  # so no text can ever be parsed as markup
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class AccessCheck:
    """No cookie holds the token, since a browser would send it to every other port too."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token.encode()
        suffix = "" if port == _HTTP_PORT else f":{port}"
        self._hosts = {HOST + suffix, f"localhost{suffix}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(HTTPConnection(scope)) or self._app)(scope, receive, send_guarded)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        if (host := request.headers.get("host", "").lower()) not in self._hosts:
            return PlainTextResponse("Dexter answers only at the address that it printed.", 403)
        if any(origin != f"http://{host}" for origin in request.headers.getlist("origin")):
            return PlainTextResponse("Dexter answers only its own page.", 403)
        if not secrets.compare_digest(_token_of(request).encode(errors="replace"), self._token):
            return PlainTextResponse(
                "The token is missing or old; open the address that `dexter web` printed.",
                401,
                {"www-authenticate": "Bearer"},
            )
        return None


def _token_of(request: HTTPConnection) -> str:
    if (path := str(request.scope["path"])).startswith(FILES):
        return path.removeprefix(FILES).partition("/")[0]
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    return bearer or request.query_params.get("token", "")
