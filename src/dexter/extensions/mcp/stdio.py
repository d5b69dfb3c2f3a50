"""The stdio transport, on a process that ends with us. The SDK's own would outlive a SIGKILL."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage

from dexter.extensions.mcp.host import Host
from dexter.system import jsontext, processes
from dexter.system.files import open_private, write_all
from dexter.system.redaction import redacted
from dexter.system.text import one_line

MAX_MESSAGE_BYTES = 64 * 1024 * 1024
MAX_LOG_BYTES = 1024 * 1024
_QUOTED_CHARS = 300
_TAIL_BYTES = 8192
"""More than is quoted, since a secret that is cut in two is not masked."""
_LEAVING_SECONDS = 0.3
"""For the server to end by itself once its input is closed."""
_Incoming = SessionMessage | Exception
Streams = tuple[MemoryObjectReceiveStream[_Incoming], MemoryObjectSendStream[SessionMessage]]


class Program:
    def __init__(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], host: Host, log: Path
    ) -> None:
        self._argv, self._cwd, self._env, self._host, self._log = argv, cwd, env, host, log
        self._tail = b""
        self.ending = ""
        """Once it takes no more requests: why, as the words after its name."""

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Streams]:
        self.ending, self._tail = "", b""
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(MAX_MESSAGE_BYTES)
        arriving, incoming = anyio.create_memory_object_stream[_Incoming]()
        outgoing, leaving = anyio.create_memory_object_stream[SessionMessage]()
        (its_input, ours_out), (ours_in, its_output) = os.pipe(), os.pipe()
        with ExitStack() as files:
            sink = files.enter_context(open(ours_out, "wb", 0))
            source = files.enter_context(open(ours_in, "rb", 0))
            for stream in (arriving, incoming, outgoing, leaving):
                files.callback(stream.close)
            process = self._start(its_input, its_output)
            pumps: list[asyncio.Task[object]] = []
            try:
                protocol = asyncio.StreamReaderProtocol(reader)
                reading, _ = await loop.connect_read_pipe(lambda: protocol, source)
                files.callback(reading.close)
                # What it has started may hold its output open after it has ended.
                pumps.append(ended := asyncio.create_task(process.wait()))
                ended.add_done_callback(lambda _: reading.close())
                writer, _ = await loop.connect_write_pipe(asyncio.Protocol, sink)
                pumps.append(asyncio.create_task(self._receive(reader, arriving, process)))
                pumps.append(asyncio.create_task(_send(leaving, writer)))
                try:
                    yield incoming, outgoing
                finally:
                    if not writer.is_closing():
                        writer.abort()
                    with suppress(TimeoutError):
                        await asyncio.wait_for(process.wait(), _LEAVING_SECONDS)
            finally:
                for pump in pumps:
                    pump.cancel()
                await process.end()

    def _start(self, stdin: int, stdout: int) -> processes.Process:
        try:
            command = self._host.confine(processes.conversing(self._argv, stdin, stdout))
            return processes.Process(command, self._cwd, self._env, self._note, (stdin, stdout))
        finally:
            os.close(stdin)
            os.close(stdout)

    async def _receive(
        self,
        reader: asyncio.StreamReader,
        arriving: MemoryObjectSendStream[_Incoming],
        process: processes.Process,
    ) -> None:
        """Closing `arriving` fails every request that waits."""
        with arriving, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            try:
                while line := await reader.readline():
                    if message := self._parsed(line):
                        await arriving.send(message)
            except ValueError:
                self.ending = f"sent a message of more than {MAX_MESSAGE_BYTES >> 20} MB"
                return
            self.ending = "has closed its output"
            with suppress(TimeoutError):
                code = await asyncio.wait_for(process.wait(), _LEAVING_SECONDS)
                said = redacted(self._tail.decode(errors="replace"))
                words = one_line(said[-_QUOTED_CHARS:], _QUOTED_CHARS)
                self.ending = f"has ended with status {code}" + f" ({words})" * bool(words)

    def _parsed(self, line: bytes) -> SessionMessage | None:
        try:
            data = jsontext.loads(line.decode("utf-8-sig", "replace"))
            return SessionMessage(
                types.jsonrpc_message_adapter.validate_python(data, by_name=False)
            )
        except ValueError:  # a banner, or a stray print
            self._note(line)
            return None

    def _note(self, data: bytes) -> None:
        self._tail = (self._tail + data)[-_TAIL_BYTES:]
        with (
            suppress(OSError),
            open(open_private(self._log, os.O_WRONLY | os.O_APPEND), "ab") as log,
        ):
            if os.fstat(log.fileno()).st_size > MAX_LOG_BYTES:
                log.truncate(0)
            text = redacted(data[-MAX_LOG_BYTES:].decode(errors="replace"))
            write_all(log.fileno(), text.encode())


async def _send(
    leaving: MemoryObjectReceiveStream[SessionMessage], writer: asyncio.WriteTransport
) -> None:
    async for sent in leaving:
        if not writer.is_closing():
            line = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
            writer.write(line.encode() + b"\n")
