"""Typed messages over a socket, one JSON line each."""

import asyncio
import json
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

T = TypeVar("T")
MAX_MESSAGE_BYTES = 256 * 1024 * 1024


class Channel(Generic[T]):
    """The standard library spells the JSON, since paths and variables need not be UTF-8."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, incoming: Any
    ) -> None:
        self._reader, self._writer, self._incoming = reader, writer, incoming

    @classmethod
    async def over(cls, link: socket.socket, incoming: Any) -> "Channel[T]":
        streams = await asyncio.open_unix_connection(sock=link, limit=MAX_MESSAGE_BYTES)
        return cls(*streams, incoming)

    def send(self, message: object) -> None:
        if not self._writer.is_closing():
            self._writer.write(json.dumps(as_plain(message)).encode() + b"\n")

    async def receive(self) -> T | None:
        """None once the other side has ended. Raises `ValueError` for what is no such message."""
        try:
            line = await self._reader.readuntil()
        except (asyncio.IncompleteReadError, ConnectionError):
            return None
        except asyncio.LimitOverrunError:
            raise ValueError(f"a message is larger than {MAX_MESSAGE_BYTES >> 20} MB") from None
        message: T = from_plain(json.loads(line), self._incoming)
        return message

    async def close(self) -> None:
        """After all that was sent has left."""
        self._writer.close()
        with suppress(ConnectionError):
            await self._writer.wait_closed()

    def drop(self) -> None:
        self._writer.transport.abort()


def as_plain(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=os.fspath)


def from_plain(value: object, shape: Any) -> Any:
    return msgspec.convert(value, shape, dec_hook=_path)


def _path(kind: type, value: Any) -> Path:
    return Path(value)
