"""One connection to a server, through the SDK."""

import asyncio
import logging
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx2
from mcp import Client, MCPError, types
from mcp.client import oauth
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

from dexter import __version__
from dexter.extensions.mcp import logins
from dexter.extensions.mcp.discovery import past_odd_schemas
from dexter.extensions.mcp.eliciting import elicit
from dexter.extensions.mcp.entry import Entry
from dexter.extensions.mcp.host import Host, ServerFault
from dexter.extensions.mcp.names import safe_name
from dexter.extensions.mcp.stdio import MAX_MESSAGE_BYTES, Program
from dexter.extensions.mcp.timeouts import Timeouts
from dexter.system import debuglog
from dexter.system.errors import DexterError, InputError, sentence
from dexter.system.paths import Place
from dexter.system.redaction import redacted
from dexter.system.text import bare_urls, one_line

T = TypeVar("T")
_CONNECT_SECONDS = 30
_CLOSE_SECONDS = 5
_FAULT_CHARS = 2000
_LIST_CHANGES = types.ToolListChangedNotification | types.PromptListChangedNotification

for _logger in ("mcp", "client"):  # or the SDK's tracebacks would reach the terminal
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Expired(ServerFault):
    """The server has forgotten the session, so the request has not run."""


class Connection:
    """A task of its own holds the client, since the SDK must be left by the task that entered."""

    def __init__(self, name: str, entry: Entry, host: Host, timeouts: Timeouts) -> None:
        self._name, self._entry, self._host, self._timeouts = name, entry, host, timeouts
        self.changed = True
        """Its lists may differ from those that were last fetched."""
        self._log = Place.MCP_LOGS.path / f"{safe_name(name)}.log"
        self._program: Program | None = None
        self._status = 0
        """Of the latest answer to a POST."""
        self._broken = False
        self._life: asyncio.Task[None] | None = None
        self._requests = 0
        self._questions: set[asyncio.Task[types.ElicitResult]] = set()

    @property
    def alive(self) -> bool:
        ended = self._broken or (self._program and self._program.ending)
        return not (ended or self._life is None or self._life.done())

    async def open(self) -> None:
        opened: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._life = asyncio.create_task(self._live(opened))
        self._client = await opened

    async def close(self) -> None:
        if self._life:
            self._life.cancel()
            await asyncio.wait([self._life], timeout=_CLOSE_SECONDS)
            self._life.cancel()

    async def ask(self, send: Callable[[Client, Callable[[], None]], Awaitable[T]]) -> T:
        """`send` also gets a function to call at each sign of progress."""
        self._requests += 1
        try:
            async with self._timeouts.timed() as renew:
                return await send(self._client, renew)
        except Exception as error:
            self._broken |= isinstance(error, ConnectionClosedError | SessionNotFoundError)
            raise self._fault(error) from error
        except asyncio.CancelledError:
            # A question does not say which request it serves, so it goes with the last.
            for question in self._questions if self._requests == 1 else ():
                question.cancel()
            raise
        finally:
            self._requests -= 1

    async def log_in(self) -> None:
        try:
            auth = await logins.auth_for(self._name, self._entry, self._sign_in)
            await self._sign_in(auth, None, ask_first=False)
        except (oauth.OAuthError, ValueError) as error:
            raise self._fault(error) from error

    async def log_out(self) -> None:
        try:
            await logins.bare_auth(self._name, self._entry).delete_tokens()
        except oauth.OAuthError as error:
            raise self._fault(error) from error

    async def _live(self, opened: "asyncio.Future[Client]") -> None:
        try:
            async with AsyncExitStack() as stack:
                async with self._timeouts.timed():
                    client = await self._greeted(stack)
                opened.set_result(client)
                await self._follow_changes(client)
                await asyncio.Event().wait()
        except Exception as error:
            if not opened.done():
                opened.set_exception(self._fault(error))
        finally:
            opened.cancel()

    async def _greeted(self, stack: AsyncExitStack) -> Client:
        """`initialize` comes first, since an old server may hang or end at a request that it does
        not know. One that refuses it gets `server/discover`, on a new connection."""
        try:
            return await stack.enter_async_context(self._new_client("legacy"))
        except Exception as error:
            if type(_cause(error)) is not MCPError:
                raise
        return await stack.enter_async_context(self._new_client("auto"))

    def _new_client(self, mode: str) -> Client:
        return Client(
            self._http() if self._entry.url else self._stdio(),
            mode=mode,
            client_info=types.Implementation(name="dexter", version=__version__),
            elicitation_callback=self._elicit,
            message_handler=self._hear,
            validate_tool_results=False,  # the call has run, so its result is worth having
            cache=None,
            middleware=[past_odd_schemas],
        )

    def _stdio(self) -> Any:
        entry, host = self._entry, self._host
        argv, env = [entry.command, *entry.args], {**host.environment(), **entry.env}
        self._program = Program(argv, Path(host.cwd, entry.cwd), env, host, self._log)
        return self._program.streams()

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        entry, auth, size = self._entry, None, MAX_MESSAGE_BYTES
        headers = {name: value.strip() for name, value in entry.headers.items()}
        for name, value in headers.items():  # the library's own complaint would quote the value
            if not (value.isascii() and value.isprintable()):
                raise InputError(
                    f"has a character in its header {name} that HTTP forbids; retype it"
                )
        if not entry.has_token:
            handler = self._sign_in if self._host.ui.interactive else None
            auth = await logins.auth_for(self._name, entry, handler)

        def client(*_: object, **__: object) -> httpx2.AsyncClient:
            return httpx2.AsyncClient(
                headers=headers,
                auth=auth,
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                event_hooks={"response": [self._note_status]},
            )

        if entry.type.lower() == "sse":
            older = sse_client(entry.url, httpx_client_factory=client, max_sse_event_size=size)
            async with older as streams:
                yield streams
            return
        async with (
            client() as http,
            streamable_http_client(
                entry.url,
                http_client=http,
                max_sse_event_size=size,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._status = response.status_code
            # Many servers answer 400, and not 404, for a session that they have forgotten.
            self._broken |= self._status == 400 and "mcp-session-id" in response.request.headers

    async def _follow_changes(self, client: Client) -> None:
        """From revision 2026-07-28 on, a server tells of them only if it is asked to."""
        with suppress(ListenNotSupportedError, SubscriptionLost, MCPError):
            async with client.listen(tools_list_changed=True, prompts_list_changed=True) as news:
                async for _ in news:
                    self.changed = True

    async def _hear(self, message: object) -> None:
        self.changed |= isinstance(message, _LIST_CHANGES)

    async def _elicit(
        self, context: object, params: types.ElicitRequestParams
    ) -> types.ElicitResult:
        self._questions.add(question := asyncio.create_task(elicit(self._name, self._host, params)))
        try:
            with self._timeouts.paused():
                await asyncio.wait([question])
            return (
                types.ElicitResult(action="cancel") if question.cancelled() else question.result()
            )
        finally:
            question.cancel()
            self._questions.remove(question)

    async def _sign_in(
        self, auth: oauth.UserAuth, challenge: oauth.Challenge | None, ask_first: bool = True
    ) -> None:
        with self._timeouts.paused():
            question = f"Sign in to the MCP server {self._name}?", bare_urls(self._entry.url)
            if ask_first and not await self._host.ui.confirm(*question):
                raise oauth.AuthorizationRequiredError
            await logins.sign_in(self._host, self._entry.oauth, auth, challenge)

    def _fault(self, error: Exception) -> ServerFault:
        cause = _cause(error)
        text = one_line(redacted(f"The MCP server {self._name} {self._words(cause)}"), _FAULT_CHARS)
        fault = (Expired if isinstance(cause, SessionNotFoundError) else ServerFault)(
            sentence(text)
        )
        fault.unanswered = isinstance(cause, TimeoutError | ConnectionClosedError | ValidationError)
        fault.wants_login = isinstance(cause, oauth.OAuthError)
        return fault

    def _words(self, error: BaseException) -> str:
        match error:
            case TimeoutError():
                seconds = self._timeouts.seconds
                return f"has not answered in {seconds:g} s; if it needs longer, raise its `timeout`"
            case oauth.AuthorizationRequiredError(reason="insufficient_scope"):
                scopes = " ".join(error.challenge.scopes) if error.challenge else ""
                return f"wants more rights ({scopes}); add them to `oauth.scope`, and log in again"
            case oauth.AuthorizationRequiredError():
                return f"needs a login; run `dexter mcp login {shlex.quote(self._name)}`"
            case oauth.PreRegistrationRequiredError():
                return f"registers no client; register one at {error.issuer}, for `oauth.clientId`"
            case oauth.OAuthError(__cause__=DexterError() as inner):
                return f"has no login: {inner}"
            case oauth.OAuthError():
                return f"has no login: {bare_urls(str(error))}"
            case ConnectionClosedError() if self._program:
                return f"{self._program.ending or 'has ended'}; see {self._log}"
            case InputError():
                return str(error)
            case httpx2.HTTPStatusError():  # it quotes the address, whose path may be the secret
                return f"answered HTTP {error.response.status_code}; check its `url` and `type`"
            case ConnectionClosedError() | httpx2.HTTPError():
                detail = bare_urls(str(error.__cause__ or error)) or type(error).__name__
                return f"cannot be reached ({detail}); check that it runs, and its `url`"
            case MCPError() if self._status in (401, 403):
                return f"answered HTTP {self._status}; check its `headers`"
            case MCPError():
                status = f" (HTTP {self._status})" * httpx2.codes.is_error(self._status)
                pages = error.data if error.code == types.URL_ELICITATION_REQUIRED else ""
                return f"answered with an error{status}: {error.message} {pages}".strip()
            case ValidationError():
                return f"gave an answer that is not MCP: {error.errors()[0]['msg']}"
            case OSError():
                return f"cannot start ({error.strerror}: {error.filename}); correct its entry"
            case _:
                return f"failed: {bare_urls(debuglog.record(error))}"


def _cause(error: BaseException) -> BaseException:
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
