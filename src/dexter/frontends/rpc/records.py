"""Lines in and out: a command with its one response, and everything else that is written."""

import asyncio
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import UNSET

from dexter.frontends.stdio import MAX_LINE_BYTES, Stdout
from dexter.system import jsontext
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.redaction import redacted
from dexter.system.text import one_line

MAX_UNREAD_BYTES = 4 * 1024 * 1024
_READER_POLL_SECONDS = 0.02


def present(**fields: object) -> JsonObject:
    """Without those that are None, which pi leaves out."""
    return {name: value for name, value in fields.items() if value is not None}


class Output:
    def __init__(self, stdout: Stdout, on_failure: Callable[[], None]) -> None:
        self._stdout, self._on_failure = stdout, on_failure
        self.failure: OSError | None = None

    def write(self, record: object) -> None:
        try:
            self._stdout.write(jsontext.encode(record) + b"\n")
        except OSError as error:
            self.failure = error
            self._on_failure()

    async def caught_up(self) -> None:
        """Writing never blocks, so new work waits here for a client that has stopped reading."""
        while self._stdout.unread_bytes > MAX_UNREAD_BYTES:
            await asyncio.sleep(_READER_POLL_SECONDS)


class Request:
    """One line of the client's."""

    def __init__(self, line: bytes | None, output: Output) -> None:
        self._output = output
        self.type, self.fault = "parse", ""
        self.unread: JsonObject = {}
        """The fields that nothing has taken."""
        try:
            self.unread = _fields(line)
            if not isinstance(self.unread.get("type"), str):
                raise ValueError("it has no `type`; name the command there")
            self.type = self.unread.pop("type")
        except ValueError as error:
            self.fault = f"Failed to parse command: {error}"
        self.id = self.unread.pop("id", None)
        self.answered = False
        self.out_of_the_way = asyncio.Event()
        """Set once the next command may start."""

    def take(self, name: str, kind: Any, default: object = UNSET) -> Any:
        """A field's value. Null counts as absent."""
        if (value := self.unread.pop(name, None)) is None:
            if default is UNSET:
                raise InputError(f"`{self.type}` needs the field `{name}`; add it")
            return default
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise InputError(f"The field `{name}` is invalid: {one_line(str(error))}") from None

    def answer(self, data: object = UNSET) -> None:
        self._respond({"success": True} | ({} if data is UNSET else {"data": data}))

    def refuse(self, why: str) -> None:
        self._respond({"success": False, "error": redacted(why)})

    def _respond(self, outcome: JsonObject) -> None:
        self._output.write(present(id=self.id, type="response", command=self.type) | outcome)
        self.answered = True
        self.out_of_the_way.set()


def _fields(line: bytes | None) -> JsonObject:
    if line is None:
        raise ValueError(f"the line is longer than {MAX_LINE_BYTES >> 20} MB; send less at once")
    if not isinstance(fields := jsontext.loads(line.decode()), dict):
        raise ValueError("it is not an object; send one JSON object on each line")
    return fields
