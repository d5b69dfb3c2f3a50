"""How this server's fanouts and the repository's unattended loops stand."""

from dexter.autonomy.repository import Repository
from dexter.autonomy.schedule.status import status_of
from dexter.autonomy.timeline import graph
from dexter.frontends.mcp_server.fanouts import Fanouts
from dexter.system import git
from dexter.system.jsontext import JsonObject
from dexter.system.paths import project_root

VERSION = 1
MAX_STEPS = 10
MAX_FANOUTS = 50
_STEP_FIELDS = ("loop", "run", "name", "kind", "reason", "commit", "time")


async def run_status(fanouts: Fanouts) -> JsonObject:
    """`loops` is from `dexter keepalive status`, and `steps` from `dexter timeline`."""
    runs = sorted(fanouts.runs.values(), key=lambda run: not run.ended)[-MAX_FANOUTS:]
    own = {"version": VERSION, "budget": fanouts.budget, "fanouts": [r.outline() for r in runs]}
    if not git.top(project_root(fanouts.cwd)):
        return own | {"loops": None, "steps": []}
    repository = Repository.at(fanouts.cwd)
    recorded = [node for node in (await graph.read(repository)).nodes if node.loop][:MAX_STEPS]
    steps = [{field: getattr(node, field) for field in _STEP_FIELDS} for node in recorded]
    return own | {"loops": await status_of(repository), "steps": steps}
