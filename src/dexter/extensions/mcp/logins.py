"""OAuth with an HTTP server. The SDK keeps the tokens, and renews them under a lock in its store,
which holds across processes."""

import dataclasses
import re
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qs, urlsplit

from mcp.client import oauth
from mcp.client.auth.extensions.client_credentials import SignedJWTParameters

from dexter.ai.login import redirect
from dexter.extensions.mcp.entry import Entry, OAuth
from dexter.extensions.mcp.host import Host
from dexter.system import browser
from dexter.system.errors import DexterError
from dexter.system.paths import Place
from dexter.system.text import visible

_USER = "local"
_WAITING = "Waiting for the browser\nIf it is on another machine, paste the address where it ends."
Handler = Callable[[oauth.UserAuth, oauth.Challenge | None], Awaitable[None]]


class _Steps(oauth.OAuthSteps):
    async def discover(self, ctx: oauth.StepContext, /) -> oauth.Discovery:
        """By revision 2025-03-26 a server is its own authority, and its metadata may name an issuer
        below its origin. That is let pass if all stays at the server's own origin."""
        try:
            return await super().discover(ctx)
        except oauth.OAuthError as error:
            if error.reason != "issuer_mismatch":
                raise
            lenient = dataclasses.replace(ctx.settings, skip_issuer_metadata_validation=True)
            found = await super().discover(dataclasses.replace(ctx, settings=lenient))
            at = found.authorization_server
            urls = ctx.server_url, at.issuer, at.token_endpoint, at.authorization_endpoint or ""
            if len({urlsplit(url)[:2] for url in urls}) > 1:
                raise
            return found


async def auth_for(name: str, entry: Entry, handler: Handler | None) -> oauth.UserAuth:
    """A login belongs to a name and a URL, so that two entries can hold two accounts."""
    own, client = entry.oauth, None
    if own.client_id:
        found = await bare_auth(name, entry).discover()
        client = oauth.RegisteredClient(
            issuer=found.authorization_server.issuer,
            client_id=own.client_id,
            client_secret=own.client_secret or None,
            assertion_provider=_signer(own),
        )
    unattended = own.grant_type == "client_credentials"
    settings = oauth.ServerSettings(
        client=client,
        grant=oauth.client_credentials if unattended else None,
        scopes=own.scope.split() if own.scope or unattended else None,
        allow_fixed_redirect_uri=_is_fixed(own),
    )
    app = oauth.OAuthApp(
        own.client_name,
        store=_store(),
        steps=_Steps(),
        authorization_handler=handler,
        client_metadata_url=own.client_metadata_url or None,
        server_settings={entry.url: settings},
    )
    return app.auth(entry.url, user_id=_USER, account=name)


def bare_auth(name: str, entry: Entry) -> oauth.UserAuth:
    """Enough to find the issuer, or to delete the tokens."""
    app = oauth.OAuthApp(entry.oauth.client_name, store=_store(), steps=_Steps())
    return app.auth(entry.url, user_id=_USER, account=name)


async def sign_in(
    host: Host, own: OAuth, auth: oauth.UserAuth, challenge: oauth.Challenge | None
) -> None:
    path = "callback" if _is_fixed(own) else "{issuer_hash}/callback"
    back = urlsplit(own.callback_url or f"http://127.0.0.1/{path}")
    if back.scheme != "http" or back.hostname not in ("127.0.0.1", "localhost", "::1"):
        raise DexterError("`oauth.callbackUrl` is not an http address of this machine; correct it.")
    port = back.port or own.callback_port
    with redirect.listener(back.hostname, port, "oauth.callbackPort") as listener:
        netloc = back.netloc + f":{listener.getsockname()[1]}" * (not back.port)
        uri = back._replace(netloc=netloc).geturl()
        request = await auth.start_authorization(challenge, redirect_uri=uri)

        def is_answer(address: str) -> bool:
            return parse_qs(address.partition("?")[2]).get("state") == [request.state]

        address = await redirect.returned(listener, is_answer, _visit(host, request.url))
    if address is None:
        raise DexterError("The login was given up, and nothing has changed.")
    await auth.finish_authorization(f"http://{netloc}{re.sub('^http://[^/]*', '', address)}")


async def _visit(host: Host, page: str) -> str | None:
    opened = "Your browser is opening" if browser.show(page) else "Open"
    host.tell(visible(f"{opened} this page:\n{page}"))
    while (pasted := await host.ui.input(_WAITING)) == "":  # a stray Enter gives nothing up
        pass
    return pasted


def _store() -> oauth.FileOAuthStore:
    return oauth.FileOAuthStore(Place.MCP_LOGINS.path, encryption_key=None)


def _is_fixed(own: OAuth) -> bool:
    """The address that the browser comes back to was registered by hand."""
    return bool(own.client_id or own.client_metadata_url or own.callback_url or own.callback_port)


def _signer(own: OAuth) -> oauth.AssertionProvider | None:
    if not own.private_key:
        return None
    return SignedJWTParameters(
        issuer=own.client_id,
        subject=own.client_id,
        signing_key=own.private_key,
        signing_algorithm=own.signing_algorithm,
    ).create_assertion_provider()
