"""All the routes, and the page's own files."""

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


def application(here: Path, token: str) -> Starlette:
    """To be served behind `Admission`."""
    page = (PAGE / "index.html").read_text("utf-8").replace("{files}", FILES + token)

    async def index(request: Request) -> Response:
        return HTMLResponse(page)

    files = Mount(FILES + token, StaticFiles(directory=PAGE))
    app = Starlette(routes=[Route("/", index), files, *ROUTES])
    app.state.here = here
    return app
