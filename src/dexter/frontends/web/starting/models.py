"""The models among which the form chooses."""

from pathlib import Path

from msgspec import Struct

from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.autonomy.budget import costs_money
from dexter.runtime.loading import find_project
from dexter.runtime.settings import load_settings


class Offer(Struct, frozen=True):
    priced: dict[str, bool]
    """Those that have a key, and whether a cap in dollars suits each."""
    default: str | None
    warnings: list[str]


async def offer(folder: Path) -> Offer:
    """No extension is run and no local model is loaded, since the user is only looking."""
    settings, warnings = load_settings(find_project(folder, None).folder), list[str]()
    providers, transport = Providers({}), Transport()
    models = Models(providers, Credentials(providers), transport)
    try:
        usable = await models.listing(warnings.append)
    finally:
        await transport.close()
    rows = providers.rows
    meant = (model for model in usable if not models.has_incidental_key(model.provider))
    first = min(
        meant, key=lambda m: rows[m.provider].local and not rows[m.provider].models, default=None
    )
    default = settings.model or (str(first) if first else None)
    return Offer({str(model): costs_money(model) for model in usable}, default, warnings)
