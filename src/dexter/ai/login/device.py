"""Signing in with a code that is typed on another device (RFC 8628)."""

import asyncio

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dexter.ai.failures import Fault, ModelError
from dexter.ai.login import oauth
from dexter.ai.login.stored import Login
from dexter.system.errors import DexterError
from dexter.system.text import one_line

MIN_INTERVAL_SECONDS = 1.0
SLOW_DOWN_SECONDS = 5.0
_GRANT = "urn:ietf:params:oauth:grant-type:device_code"


class Code(Struct, frozen=True):
    device_code: str
    user_code: str
    verification_uri: str = ""
    verification_url: str = ""
    """Google's name for it."""
    expires_in: float = 900
    interval: float = 5

    @property
    def page(self) -> str:
        return self.verification_uri or self.verification_url


async def new_code(client: oauth.Client) -> Code:
    answer = await oauth.post(client, client.device_url, client.opening)
    try:
        code = msgspec.convert(answer, Code, strict=False)
    except msgspec.ValidationError:
        raise oauth.unusable(client, "deviceUrl") from None
    if not oauth.is_private(code.page):
        raise oauth.unusable(client, "deviceUrl")
    return replace(code, user_code=one_line(code.user_code))


async def sign_in(client: oauth.Client, code: Code) -> Login:
    """Wait until the user has entered the code."""
    try:
        async with asyncio.timeout(code.expires_in):
            return await _poll(client, code)
    except TimeoutError:
        raise DexterError("The code has expired; log in again for a new one.") from None


async def _poll(client: oauth.Client, code: Code) -> Login:
    interval = max(MIN_INTERVAL_SECONDS, code.interval)
    while True:
        await asyncio.sleep(interval)
        try:
            return await oauth.grant(client, _GRANT, device_code=code.device_code)
        except ModelError as error:
            if error.fault is not Fault.TRANSIENT:
                raise
            interval += SLOW_DOWN_SECONDS
        except oauth.Refusal as refusal:
            if refusal.code == "slow_down":
                interval += SLOW_DOWN_SECONDS
            elif refusal.code != "authorization_pending":
                raise
