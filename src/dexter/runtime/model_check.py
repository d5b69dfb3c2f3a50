"""Whether a session that is yet to start could use a model."""

from pathlib import Path

from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.model import Model
from dexter.guard.ledger import Ledger
from dexter.runtime.settings import load_settings


async def check_usable(
    model: Model, models: Models, credentials: Credentials, ledger: Ledger, project: Path | None
) -> None:
    """Raises `InputError` if a key is missing, or a price that a cap needs."""
    real = [model]
    if model.routed:
        from dexter.agent.routing import Routing

        router = models.routers[str(model)]
        routing = Routing(router, models, ledger, lambda: load_settings(project).model)
        await routing.resolve()
        real = [lane.model for lane in routing.lanes.values()]
    for one in real:
        await credentials.headers(one)
        ledger.check_priced(one)
