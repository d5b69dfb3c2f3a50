"""Sending one request and reading its reply."""

import asyncio
import json
from collections.abc import Callable

from msgspec.structs import replace

from dexter.ai import failures
from dexter.ai.access import Access
from dexter.ai.failures import Fault, ModelError
from dexter.ai.model import is_loopback
from dexter.ai.reply import CIRCLED, Circling, Reply
from dexter.ai.transport import Response, Transport, TransportError
from dexter.ai.wire import Decoder, Framing, wire_for
from dexter.system.text import bare_urls, one_line

IDLE_SECONDS = 300.0
LOCAL_IDLE_SECONDS = 1800.0
"""A model on this machine may take this long to load and to read a prompt."""
MAX_REPLY_BYTES = 32 * 1024 * 1024
MAX_REPLY_BLOCKS = 4096
_DRAIN_SECONDS = 0.25
_ERROR_BODY_BYTES = 64 * 1024

Tap = Callable[[Response, bytes], None]
"""Is given each piece of the body as it came."""


def usual_idle_seconds(url: str) -> float:
    return LOCAL_IDLE_SECONDS if is_loopback(url) else IDLE_SECONDS


async def stream(
    transport: Transport,
    access: Access,
    body: bytes,
    reply: Reply,
    idle_seconds: float | None = None,
    tap: Tap | None = None,
) -> None:
    """Fill `reply`, or raise `ModelError`. Only the protocol's own ending counts as success."""
    model = replace(reply.model, base_url=access.base_url)
    wire = wire_for(model)
    decoder = wire.decoder(reply)
    if idle_seconds is None:
        idle_seconds = usual_idle_seconds(model.base_url)
    reader = _Reader(reply, wire.framing(), decoder, idle_seconds)
    trouble = "The stream ended before the reply did"
    url = wire.url(model)
    with transport.request(url, access.headers_for(url, body), body) as response:
        reply.billing = "open"
        try:
            await reader.read(response, tap)
        except Circling:  # the server may not have stopped, so its billing stays open
            reply.raw_stop_reason = CIRCLED
            reply.finish()
            return
        except ModelError as error:
            access.explained(error)
            raise
        except TimeoutError:
            trouble = f"The model sent nothing for {idle_seconds:g} seconds"
        except TransportError as error:
            trouble = f"The request to {bare_urls(model.base_url)} failed: {error}"
            if not error.sent:
                reply.billing = "none"
            if error.remedy:
                raise ModelError(f"{trouble}; {error.remedy}", Fault.FATAL) from error
    reply.http = (response.status, response.headers) if response.status else None
    refused = response.status >= 300
    if refused:
        reply.billing = "none"
    if refused or reader.is_document:
        raise access.explained(
            failures.from_response(response.status, response.headers, reader.head)
        )
    if not (reader.events and decoder.end(reader.said_done)):
        raise ModelError(trouble, Fault.TRANSIENT)
    reply.billing = "ended"
    reply.finish()
    if model.compat.accepts_overflow and reply.usage.prompt > model.context_window:
        raise ModelError("The server cut a prompt that was larger than its window", Fault.OVERFLOW)


class _Reader:
    def __init__(self, reply: Reply, framing: Framing, decoder: Decoder, idle: float) -> None:
        self._reply, self._framing, self._decoder = reply, framing, decoder
        self._idle_seconds = idle
        self.head = b""
        """The start of the body, which explains a response that is no stream."""
        self.events = 0
        self.said_done = False

    @property
    def is_document(self) -> bool:
        return not self.events and self.head.lstrip().startswith((b"{", b"<"))

    @property
    def _over(self) -> bool:
        return self.said_done or self._decoder.over

    async def read(self, response: Response, tap: Tap | None) -> None:
        now = asyncio.get_running_loop().time
        async with asyncio.timeout(self._idle_seconds) as idle:
            async for chunk in response:
                if tap:
                    tap(response, chunk)
                if len(self.head) < _ERROR_BODY_BYTES and not self.events:
                    self.head += chunk
                if response.status >= 300 and len(self.head) >= _ERROR_BODY_BYTES:
                    return
                if response.status < 300 and not self._over and self._feed(chunk):
                    # After the last event, reading on to the end keeps the connection.
                    wait = _DRAIN_SECONDS if self._over else self._idle_seconds
                    if not idle.expired():
                        idle.reschedule(now() + wait)
        if response.status < 300:
            self._feed(None)

    def _feed(self, chunk: bytes | None) -> bool:
        """None is the body's end."""
        progress = False
        try:
            for data in self._framing.end() if chunk is None else self._framing.feed(chunk):
                if self._over or not (text := data.decode(errors="replace").strip()):
                    continue
                self.events += 1
                if text == "[DONE]":
                    self.said_done = progress = True
                elif text.startswith("{"):  # anything else is a proxy's own keep-alive
                    progress |= self._decoder.feed(json.loads(text, strict=False))
        except ModelError:
            self._reply.billing = "ended"
            raise
        except failures.MALFORMED as error:
            if self.is_document:
                return False
            reason = one_line(repr(error))
            raise ModelError(f"The stream is malformed ({reason})", Fault.TRANSIENT) from error
        reply = self._reply
        if reply.received_bytes > MAX_REPLY_BYTES or len(reply.parts) > MAX_REPLY_BLOCKS:
            raise ModelError("The server ignored the output limit", Fault.FATAL)
        return progress
