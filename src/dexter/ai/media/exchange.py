"""Sending one request whose answer is one JSON object."""

import asyncio
import json

import msgspec

from dexter.ai import failures
from dexter.ai.access import Access
from dexter.ai.failures import Fault, ModelError
from dexter.ai.media.jobs import Request
from dexter.ai.transport import Transport, TransportError
from dexter.system.jsontext import JsonObject
from dexter.system.text import bare_urls, one_line

MAX_RESPONSE_BYTES = 96 * 1024 * 1024
_GATEWAY_TIMEOUTS = (504, 524)


class Lost(ModelError):
    """No answer came, but the server may have done the work and billed it."""

    def __init__(self, message: str) -> None:
        super().__init__(f"{message}; it may be billed, so it is not sent again", Fault.FATAL)


async def post(
    transport: Transport, access: Access, request: Request, body: bytes, seconds: float
) -> JsonObject:
    """Raises `Lost`, or another `ModelError` if the request cost nothing."""
    url = f"{access.base_url.rstrip('/').removesuffix(request.above)}/{request.path}"
    with transport.request(url, access.headers_for(url, body), body) as response:
        try:
            async with asyncio.timeout(seconds):
                data = await response.read(MAX_RESPONSE_BYTES + 1)
        except TimeoutError:
            raise Lost(f"The request got no answer in {seconds:g} seconds") from None
        except TransportError as error:
            trouble = f"The request to {bare_urls(access.base_url)} failed: {error}"
            if error.remedy:
                raise ModelError(f"{trouble}; {error.remedy}", Fault.FATAL) from error
            raise Lost(trouble) if error.sent else ModelError(trouble, Fault.TRANSIENT) from error
    if response.status in _GATEWAY_TIMEOUTS:
        raise Lost(f"HTTP {response.status}: a gateway gave up on the request")
    if response.status >= 300:
        raise access.explained(failures.from_response(response.status, response.headers, data))
    if len(data) > MAX_RESPONSE_BYTES:
        raise Lost(f"The request's answer is over {MAX_RESPONSE_BYTES >> 20} MB")
    try:
        payload = msgspec.convert(json.loads(data), JsonObject)
    except (ValueError, RecursionError):
        start = one_line(data[:400].decode(errors="replace"), 80)
        raise Lost(f"The request was answered with {start!r}, not a JSON object") from None
    # Cloudflare wraps the output once, and that of another maker's model twice.
    while request.envelope and isinstance(inner := payload.get(request.envelope), dict):
        if payload.get("errors"):
            break
        payload = inner
    return payload
