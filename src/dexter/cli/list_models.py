"""`dexter --list-models`: a model a line, and nothing else, so that it can be piped."""

from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.model import Model
from dexter.ai.providers import Provider, Providers
from dexter.ai.transport import Transport
from dexter.cli.table import table
from dexter.frontends.print_mode import tell_notices
from dexter.frontends.stdio import Stdout
from dexter.runtime.extensions import Extensions
from dexter.system.errors import InputError


async def list_models(wanted: str, extensions: Extensions, stdout: Stdout) -> int:
    extensions.bus.subscribe(tell_notices)
    extensions.bus.release()
    providers, transport = Providers(extensions.all.providers), Transport()
    credentials = Credentials(providers)
    models = Models(providers, credentials, transport)
    try:
        listing = await models.listing(extensions.bus.warn, everything=True)
    finally:
        await transport.close()
    missing, words = {name: credentials.missing(name) for name in providers.rows}, wanted.split()

    def fits(text: str) -> bool:
        return all(word.lower() in text.lower() for word in words)

    rows = [
        _row(model, providers.rows[model.provider], missing[model.provider])
        for model in listing
        if fits(f"{model} {model.name}")
    ]
    rows += [[name, "", "", "", "router"] for name in extensions.all.routers if fits(name)]
    if not rows:
        near = models.nearest(wanted)
        hint = f"try {' or '.join(near)}" if near else "run `dexter --list-models` to see all"
        raise InputError(f"No model matches {wanted!r}; {hint}.")
    stdout.print(table(rows, left=len(rows[0])))
    return 0


def _row(model: Model, provider: Provider, missing: str | None) -> list[str]:
    # Only loading a local model tells its window.
    sized = provider.models or provider.catalog
    window = f"{model.context_window // 1000}k" if sized else "-"
    price = f"${model.cost.input:g}/${model.cost.output:g}" if model.cost else "price unknown"
    can = {"thinks": model.reasoning, "sees": "image" in model.input}
    abilities = " ".join(word for word, has in can.items() if has)
    return [str(model), window, price, abilities, f"needs {missing}" if missing else "ready"]
