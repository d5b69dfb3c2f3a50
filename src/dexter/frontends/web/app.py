"""All the routes, and the page's own files."""

from html import escape
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from dexter.frontends.web.access import FILES
from dexter.frontends.web.api import (
    building,
    learning,
    live,
    projects,
    promotion,
    report,
    sessions,
    spend,
    steering,
    timeline,
    transcripts,
)
from dexter.frontends.web.starting.demo import Demo
from dexter.system import jsontext

PAGE = Path(__file__).with_name("page")
ROUTES = (
    *projects.ROUTES,
    *report.ROUTES,
    *building.ROUTES,
    *live.ROUTES,
    *steering.ROUTES,
    *timeline.ROUTES,
    *promotion.ROUTES,
    *transcripts.ROUTES,
    *sessions.ROUTES,
    *spend.ROUTES,
    *learning.ROUTES,
)
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_CASCADE = ("*.css", "parts/**/*.css", "views/*.css")


def application(here: Path, token: str, demo: Demo | None = None) -> Starlette:
    """To be served behind `AccessCheck`. With `demo`, the page says that its model is scripted, and
    builds in no other way."""
    page = (PAGE / "index.html").read_text("utf-8").replace("{files}", FILES + token)
    contents = _contents()
    if demo:
        choices = escape(jsontext.encode(demo.choices).decode())
        page = page.replace("<html", f'<html data-demo="{choices}"')

    async def index(request: Request) -> Response:
        return HTMLResponse(page)

    async def file(request: Request) -> Response:
        if (name := request.path_params["name"]) not in contents:
            return Response(status_code=404)
        return Response(contents[name], media_type=_TYPES[Path(name).suffix])

    files = Route(FILES + token + "/{name:path}", file)
    app = Starlette(routes=[Route("/", index), files, *ROUTES])
    app.state.here, app.state.demo = here, demo
    return app


def _contents() -> dict[str, bytes]:
    """Read at the start, so that an upgrade cannot mix two versions. The stylesheets go as one,
    since each request delays the first frame."""
    files = (path for path in PAGE.rglob("*") if path.suffix in _TYPES)
    sheets = (path for pattern in _CASCADE for path in sorted(PAGE.glob(pattern)))
    own = {path.relative_to(PAGE).as_posix(): path.read_bytes() for path in files}
    return own | {"all.css": b"\n".join(map(Path.read_bytes, sheets))}
