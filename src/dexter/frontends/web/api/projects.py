"""The projects among which the page chooses."""

from dexter.frontends.web.projects import projects
from dexter.frontends.web.routing import Nothing, Where, get


async def _projects(where: Where, arguments: Nothing) -> object:
    known = projects(where.here)
    return {
        "projects": [{"id": p.id, "name": p.folder.name, "folder": str(p.folder)} for p in known]
    }


ROUTES = (get("projects", Nothing, _projects),)
