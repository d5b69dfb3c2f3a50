"""`dexter --list-models`."""

from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.cli.table import table
from dexter.frontends.print_mode import tell_notices
from dexter.frontends.stdio import Stdout
from dexter.runtime.extensions import Extensions
from dexter.system.errors import InputError
from dexter.system.text import one_line


async def list_models(wanted: str, extensions: Extensions, stdout: Stdout) -> int:
    extensions.bus.subscribe(tell_notices)
    extensions.bus.release()
    providers, transport = Providers(extensions.all.providers), Transport()
    credentials = Credentials(providers)
    try:
        listing = await Models(providers, credentials, transport).listing(extensions.bus.warn)
    finally:
        await transport.close()
    rows = [["model", "status", "window", "$/M in", "$/M out"]]
    for model in listing:
        if wanted.lower() in str(model).lower():
            provider = providers.rows[model.provider]
            missing = credentials.missing(model.provider)
            status = f"needs {missing}" if missing else "ready"
            # Only loading a local model tells its window.
            window = f"{model.context_window:,}" if provider.models or provider.catalog else "-"
            prices = (model.cost.input, model.cost.output) if model.cost else ()
            shown = [f"{price:g}" for price in prices] or ["unknown"] * 2
            rows.append([one_line(str(model)), status, window, *shown])
    routers = (name for name in extensions.all.routers if wanted.lower() in name)
    rows += [[name, "router", "-", "-", "-"] for name in routers]
    if len(rows) == 1:
        raise InputError(f"No model matches {wanted!r}; run `dexter --list-models` to see all.")
    stdout.print(table(rows, left=2))
    return 0
