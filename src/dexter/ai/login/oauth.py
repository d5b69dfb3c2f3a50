"""An OAuth client as a provider's row describes it, and its requests for tokens."""

import asyncio
import time
from collections.abc import Mapping
from typing import Literal
from urllib.parse import urlencode

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dexter.ai.failures import Fault, ModelError
from dexter.ai.login.stored import Login
from dexter.ai.model import is_loopback
from dexter.ai.providers import Provider, is_http
from dexter.ai.transport import Transport, TransportError
from dexter.system import jsontext
from dexter.system.errors import DexterError, InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place
from dexter.system.text import bare_urls, one_line

REQUEST_SECONDS = 30.0
_MAX_ANSWER_BYTES = 256 * 1024
_BUSY = (408, 429)


class Client(Struct, frozen=True, kw_only=True, rename="camel"):
    """The `oauth` object of a provider."""

    token_url: str
    authorize_url: str = ""
    device_url: str = ""
    client_id: str = ""
    scope: str = ""
    redirect_uri: str = "http://127.0.0.1/callback"
    """Without a port, any free one is taken."""
    params: dict[str, str] = {}
    """More parameters for the first request of a login, such as an `audience`."""
    dialect: Literal["standard", "openrouter"] = "standard"
    provider: str = ""

    @property
    def opening(self) -> dict[str, str]:
        fields = {"client_id": self.client_id, "scope": self.scope, **self.params}
        return {name: value for name, value in fields.items() if value}


class Refusal(DexterError):
    """The server's answer to a request that it understood."""

    def __init__(self, client: Client, answer: Mapping[str, object], status: int = 0) -> None:
        error = answer.get("error") or f"HTTP {status}"
        self.code = str(error.get("message", error) if isinstance(error, dict) else error)
        said = one_line(
            ": ".join(map(str, filter(None, [self.code, answer.get("error_description")])))
        )
        name = client.provider
        super().__init__(f"The login to {name} was refused ({said}); run `dexter login {name}`.")


class _Tokens(Struct):
    access_token: str
    refresh_token: str | None = None
    expires_in: float | None = None


def client_of(provider: str, row: Provider) -> Client:
    def wrong(fault: str) -> InputError:
        return InputError(f"The `oauth` of {provider} {fault}; correct it in {Place.MODELS.path}.")

    try:
        client = msgspec.convert(row.oauth | {"provider": provider}, Client)
    except msgspec.ValidationError as error:
        raise wrong(f"has a wrong value ({error})") from None
    for url in (client.token_url, *filter(None, [client.authorize_url, client.device_url])):
        if not is_private(url):
            raise wrong(f"needs an https address in place of {one_line(bare_urls(url))!r}")
    back = client.redirect_uri
    if not (is_http(back) and back.startswith("http://") and is_loopback(back)):
        raise wrong("needs a `redirectUri` that starts with http://127.0.0.1 or http://localhost")
    if client.dialect == "standard" and not client.client_id:
        raise InputError(
            f"{provider} signs in only clients that are registered with it; register one and give "
            f"its id as `oauth.clientId` in {Place.MODELS.path}, or log in with a key."
        )
    return client


def is_private(url: str) -> bool:
    """Whether nobody on the way can read what is sent there."""
    return is_http(url) and (url.startswith("https://") or is_loopback(url))


async def post(client: Client, url: str, fields: Mapping[str, str]) -> JsonObject:
    """Raises `Refusal`, or `ModelError` if the server could not give an answer."""
    headers, body = {"accept": "application/json"}, jsontext.encode(fields)
    if client.dialect == "standard":
        headers["content-type"] = "application/x-www-form-urlencoded"
        body = urlencode(fields).encode()
    transport, failed = Transport(), f"The login server of {client.provider} failed"
    try:
        async with asyncio.timeout(REQUEST_SECONDS):
            with transport.request(url, headers, body) as response:
                data = await response.read(_MAX_ANSWER_BYTES)
    except TimeoutError:
        raise ModelError(f"{failed} to answer; try again", Fault.TRANSIENT) from None
    except TransportError as error:
        fault = Fault.FATAL if error.remedy else Fault.TRANSIENT
        raise ModelError(f"{failed} ({error}); {error.remedy or 'try again'}", fault) from None
    finally:
        await transport.close()
    if response.status >= 500 or (response.status in _BUSY and b"slow_down" not in data):
        raise ModelError(f"{failed} (HTTP {response.status}); try again", Fault.TRANSIENT)
    try:
        answer = msgspec.json.decode(data, type=JsonObject)
    except (msgspec.DecodeError, UnicodeError):
        answer = {}
    if response.status >= 300 or answer.get("error"):  # some servers refuse with a 200
        raise Refusal(client, answer, response.status)
    return answer


async def grant(client: Client, kind: str, **fields: str) -> Login:
    asked = {"grant_type": kind, "client_id": client.client_id, **fields}
    answer = await post(client, client.token_url, asked)
    try:
        tokens = msgspec.convert(answer, _Tokens, strict=False)
        expires = round((time.time() + tokens.expires_in) * 1000) if tokens.expires_in else None
    except (ValueError, OverflowError, msgspec.ValidationError):
        raise unusable(client, "tokenUrl") from None
    if not tokens.access_token:
        raise unusable(client, "tokenUrl")
    return Login("oauth", None, tokens.access_token, tokens.refresh_token, expires)


async def refreshed(client: Client, login: Login) -> Login:
    new = await grant(client, "refresh_token", refresh_token=login.refresh or "")
    return replace(new, refresh=new.refresh or login.refresh)


def unusable(client: Client, field: str) -> DexterError:
    return DexterError(
        f"The login server of {client.provider} gave an answer that Dexter cannot use; check "
        f"`oauth.{field}` in {Place.MODELS.path}."
    )
