"""All the routes, and the page's own files."""

from html import escape
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from dexter.frontends.web.admission import FILES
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
from dexter.frontends.web.starting.choices import Choices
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


def application(here: Path, token: str, demo: Choices | None = None) -> Starlette:
    """To be served behind `Admission`. With `demo`, the page says that its model is scripted, and
    builds in no other way."""
    page = (PAGE / "index.html").read_text("utf-8").replace("{files}", FILES + token)
    if demo:
        page = page.replace("<html", f'<html data-demo="{escape(jsontext.encode(demo).decode())}"')

    async def index(request: Request) -> Response:
        return HTMLResponse(page)

    files = Mount(FILES + token, StaticFiles(directory=PAGE))
    app = Starlette(routes=[Route("/", index), files, *ROUTES])
    app.state.here = here
    return app
