"""A route is a function from checked arguments to a value. Errors become statuses here."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from dexter.autonomy.repository import Repository
from dexter.frontends.web.projects import HERE, projects
from dexter.frontends.web.starting.demo import Demo
from dexter.system import debuglog, jsontext
from dexter.system.errors import DexterError, InputError, LimitReached, sentence
from dexter.system.paths import Place

A = TypeVar("A", bound=Struct)
MAX_BODY_BYTES = 8 << 20
"""Enough for the longest goal, however JSON spells it."""


class Missing(InputError):
    """What was asked for does not exist."""


class Nothing(Struct, frozen=True):
    """The arguments of a route that takes none."""


class Named(Struct, frozen=True):
    """The arguments of one that takes only an id."""

    id: str


class Where(Struct, frozen=True):
    here: Path
    """Where `dexter web` was started."""
    project: str
    demo: Demo | None = None

    @property
    def folder(self) -> Path:
        if self.project == HERE:
            return self.here
        for known in projects(self.here):
            if known.id == self.project:
                return known.folder
        raise Missing("That project is gone; choose another.")

    @property
    def repository(self) -> Repository:
        return Repository.at(self.folder)


class ApiRoute(Route):
    method: str
    shape: type[Struct]
    """Of its arguments."""


Handler = Callable[[Where, A], Awaitable[object]]
_STATUSES = ((Missing, 404), (InputError, 400), (LimitReached, 409), (DexterError, 422))


def get(path: str, shape: type[A], handler: Handler[A]) -> ApiRoute:
    """It changes nothing. Its arguments are the query's."""

    async def read(request: Request) -> A:
        return msgspec.convert(dict(request.query_params), shape, strict=False)

    return _route("GET", path, shape, read, handler)


def post(path: str, shape: type[A], handler: Handler[A]) -> ApiRoute:
    """Its arguments are a JSON object."""

    async def read(request: Request) -> A:
        body = bytearray()
        async for chunk in request.stream():
            if len(body) + len(chunk) > MAX_BODY_BYTES:
                raise InputError(f"A request holds up to {MAX_BODY_BYTES >> 20} MB; send less.")
            body += chunk
        return jsontext.decode(bytes(body) or b"{}", msgspec.json.Decoder(shape))

    return _route("POST", path, shape, read, handler)


def _route(
    method: str,
    path: str,
    shape: type[A],
    read: Callable[[Request], Awaitable[A]],
    handler: Handler[A],
) -> ApiRoute:
    async def answer(request: Request) -> Response:
        state = request.app.state
        where = Where(state.here, request.query_params.get("project", HERE), state.demo)
        try:
            try:
                arguments = await read(request)
            except (ValueError, ClientDisconnect) as error:
                raise InputError(f"The request cannot be read: {error}") from None
            return _json(await handler(where, arguments))
        except DexterError as error:
            status = next(status for kind, status in _STATUSES if isinstance(error, kind))
            return _json({"error": sentence(str(error))}, status)
        except Exception as error:
            fault = debuglog.record(error)
            text = f"An internal error occurred ({fault}); see {Place.DEBUG_LOG.path}."
            return _json({"error": text}, 500)

    route = ApiRoute(f"/api/{path}", answer, methods=[method])
    route.method, route.shape = method, shape
    return route


def _json(value: object, status: int = 200) -> Response:
    return Response(jsontext.encode(value), status, media_type="application/json")
