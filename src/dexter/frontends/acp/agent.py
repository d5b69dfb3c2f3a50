"""The requests that an editor makes."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

import acp
from acp import RequestError, schema
from acp.agent import AgentSideConnection
from msgspec.structs import replace

from dexter.ai.choice import NoModel
from dexter.frontends.acp import choices, history
from dexter.frontends.acp.content import Block
from dexter.frontends.acp.session import EditorSession
from dexter.frontends.acp.transport import Link
from dexter.runtime.loading import load
from dexter.runtime.options import Options
from dexter.runtime.session_series import SessionSeries
from dexter.runtime.session_state import SharedCaps
from dexter.system.errors import InputError, sentence
from dexter.system.failures import explained
from dexter.system.jsontext import JsonObject
from dexter.system.redaction import redacted
from dexter.system.text import one_line

Server = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio
LOGIN_FLAG = "--login"
PAGE_SESSIONS = 100
_LAST_ANSWERS_SECONDS = 5
_NEEDS_LOGIN, _NOT_FOUND, _INVALID, _FAILED = -32000, -32002, -32602, -32603
_CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(),
        resume=schema.SessionResumeCapabilities(),
        close=schema.SessionCloseCapabilities(),
    ),
)


class Agent:
    """The SDK finds each method by its name, and checks its parameters."""

    def __init__(self, options: Options, version: str, link: Link) -> None:
        self._options, self._version, self._link = options, version, link
        self._caps, self._can = SharedCaps(options.limits), schema.ClientCapabilities()
        self._sessions: dict[str, EditorSession] = {}
        self._loading = asyncio.Lock()
        self._editor = AgentSideConnection(cast(acp.Agent, self), self._link, listening=False)

    async def serve(self) -> None:
        """Until the link ends. Turns are then cancelled, and other requests get their answers."""
        try:
            await self._editor.listen()
            await asyncio.sleep(0)  # a prompt that came last has yet to start
            for session in self._sessions.values():
                session.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._link.answered.wait(), _LAST_ANSWERS_SECONDS)
        finally:
            await self._editor.close()
            await asyncio.gather(*(session.close() for session in self._sessions.values()))

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        can = self._can = client_capabilities or self._can
        login = schema.TerminalAuthMethod(
            id="login", name="Log in", description="Enter a key or sign in", args=[LOGIN_FLAG]
        )
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=_CAPABILITIES,
            auth_methods=[login] if can.auth and can.auth.terminal else [],
            agent_info=schema.Implementation(name="dexter", title="Dexter", version=self._version),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Server], **_: Any
    ) -> schema.NewSessionResponse:
        with _reported():
            session = await self._open(self._in(cwd), mcp_servers, None)
            return schema.NewSessionResponse(session_id=session.id, **await _introduced(session))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Server], **_: Any
    ) -> schema.LoadSessionResponse:
        with _reported():
            session = await self._reopen(cwd, session_id, mcp_servers)
            await session.replay()
            return schema.LoadSessionResponse(**await _introduced(session))

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Server] | None, **_: Any
    ) -> schema.ResumeSessionResponse:
        with _reported():
            session = await self._reopen(cwd, session_id, mcp_servers or ())
            return schema.ResumeSessionResponse(**await _introduced(session))

    async def list_sessions(
        self, cwd: str | None, cursor: str | None, **_: Any
    ) -> schema.ListSessionsResponse:
        with _reported():
            if cursor and not (cursor.isdecimal() and len(cursor) < 10):
                raise InputError("The cursor is not one that Dexter gave; list from the start.")
            options = self._in(cwd) if cwd else self._options
            found = await asyncio.to_thread(history.listing, options)
            end = (start := int(cursor or 0)) + PAGE_SESSIONS
            more = str(end) if end < len(found) else None
            return schema.ListSessionsResponse(sessions=found[start:end], next_cursor=more)

    async def close_session(self, session_id: str, **_: Any) -> None:
        with _reported():
            async with self._loading:
                session = self._session(session_id)
                del self._sessions[session_id]
                await session.close()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        with _reported():
            await self._session(session_id).choose(choices.MODE, mode_id)

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with _reported():
            session = self._session(session_id)
            pickers = session.pickers(await session.choose(config_id, str(value)))
            return schema.SetSessionConfigOptionResponse(config_options=[*pickers])

    async def prompt(
        self, session_id: str, prompt: Sequence[Block], **_: Any
    ) -> schema.PromptResponse:
        with _reported():
            return schema.PromptResponse(stop_reason=await self._session(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    def _in(self, cwd: str) -> Options:
        if not os.path.isabs(cwd) or "\0" in cwd:
            raise InputError(f"The directory {one_line(cwd)!r} must be an absolute path.")
        return replace(self._options, cwd=cwd)

    def _session(self, id: str) -> EditorSession:
        if id not in self._sessions:
            raise RequestError(_NOT_FOUND, f"The session {one_line(id)!r} is not open; load it.")
        return self._sessions[id]

    async def _reopen(self, cwd: str, id: str, servers: Sequence[Server]) -> EditorSession:
        async with self._loading:
            if session := self._sessions.get(id):
                return session
            if not (file := history.saved_file(options := self._in(cwd), id)):
                why = f"{cwd} has no saved session {one_line(id)!r}; start a new one."
                raise RequestError(_NOT_FOUND, why)
            return await self._open(replace(options, session=file), servers, id)

    async def _open(
        self, options: Options, servers: Sequence[Server], id: str | None
    ) -> EditorSession:
        """A session keeps the `id` by which it was loaded, even if it goes on in a copy."""
        entries = {server.name: _entry(server) for server in servers}
        options = replace(options, _mcp_servers={n: e for n, e in entries.items() if e})
        series = SessionSeries(options, *load(options), self._caps.state)
        try:
            if not id:
                self._link.hold(id := series.state.log.header.id)
            session = EditorSession(id, series, self._link, self._editor, self._can)
            for name in (name for name, entry in entries.items() if not entry):
                session.updates.warn(
                    f"The MCP server {name} is left out; use stdio or HTTP for it."
                )
            await session.controls()
        except BaseException as error:
            await series.close()
            if isinstance(error, InputError) and series.project.notice:  # it may name the model
                raise type(error)(f"{sentence(str(error))} {series.project.notice}") from error
            raise
        self._sessions[id] = session
        return session


async def _introduced(session: EditorSession) -> JsonObject:
    """What every response that opens a session holds."""
    session.introduce(controls := await session.controls())
    return {"modes": session.modes(controls), "config_options": session.pickers(controls)}


def _entry(server: Server) -> JsonObject | None:
    """As in mcp.json."""
    match server:
        case schema.McpServerStdio():
            env = {variable.name: variable.value for variable in server.env}
            return {"command": server.command, "args": server.args, "env": env}
        case schema.HttpMcpServer():
            headers = {header.name: header.value for header in server.headers}
            return {"type": "http", "url": server.url, "headers": headers}
        case _:
            return None


@contextmanager
def _reported() -> Iterator[None]:
    """An editor shows an error's message, so that holds the whole sentence."""
    try:
        yield
    except RequestError:
        raise
    except Exception as error:
        code = _INVALID if isinstance(error, InputError) else _FAILED
        code = _NEEDS_LOGIN if isinstance(error, NoModel) else code
        raise RequestError(code, redacted(explained(error))) from None
