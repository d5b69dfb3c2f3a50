"""`dexter --list-models`: a model a line, and nothing else, so that it can be piped."""

from typing import get_args

from dexter.ai.catalog import MediaKind
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.media.choice import MediaModels
from dexter.ai.media.model import MediaModel
from dexter.ai.model import Model
from dexter.ai.providers import Provider, Providers
from dexter.ai.transport import Transport
from dexter.frontends.print_mode import tell_notices
from dexter.frontends.stdio import Stdout
from dexter.frontends.table import table
from dexter.runtime.extensions import Extensions
from dexter.system.errors import InputError


async def list_models(wanted: str, extensions: Extensions, stdout: Stdout) -> int:
    extensions.bus.subscribe(tell_notices)
    extensions.bus.release()
    providers, transport = Providers(extensions.all.providers), Transport()
    credentials = Credentials(providers)
    models = Models(providers, credentials, transport)
    missing = {name: credentials.missing(name) for name in providers.rows}
    words, warn = set(wanted.lower().split()), extensions.bus.warn
    kinds = [kind for kind in get_args(MediaKind) if f"type:{kind}" in words]
    words -= {f"type:{kind}" for kind in kinds}

    def fits(text: str) -> bool:
        return all(word in text.lower() for word in words)

    try:
        listing = [] if kinds else await models.listing(warn, everything=True)
    finally:
        await transport.close()
    rows = [
        [*_chat_row(model, providers.rows[model.provider]), _state(missing[model.provider])]
        for model in listing
        if fits(f"{model} {model.name}")
    ]
    routers = () if kinds else extensions.all.routers
    rows += [[name, "", "", "", "router"] for name in routers if fits(name)]
    rows = rows or [
        [str(model), kind, _media_price(model), _state(missing[model.provider])]
        for kind in kinds or get_args(MediaKind)
        for model in MediaModels(kind, providers, credentials, models).listing(warn)
        if fits(f"{model} {model.name}")
    ]
    if not rows:
        near = [] if kinds else models.nearest(wanted)
        every = f"dexter --list-models type:{kinds[0]}" if kinds else "dexter --list-models"
        hint = f"try {' or '.join(near)}" if near else f"run `{every}` to see all"
        raise InputError(f"No model matches {wanted!r}; {hint}.")
    stdout.print(table(rows, left=len(rows[0])))
    return 0


def _chat_row(model: Model, provider: Provider) -> list[str]:
    # Only loading a local model tells its window.
    sized = provider.models or provider.catalog
    window = f"{model.context_window // 1000}k" if sized else "-"
    price = f"${model.cost.input:g}/${model.cost.output:g}" if model.cost else "price unknown"
    can = {"thinks": model.reasoning, "sees": "image" in model.input}
    abilities = " ".join(word for word, has in can.items() if has)
    return [str(model), window, price, abilities]


def _media_price(model: MediaModel) -> str:
    if not (cost := model.cost):
        return "price unknown"
    if cost.per_image:
        return f"${cost.per_image.default:g} an image"
    return f"${cost.input:g}/${cost.image_output or cost.output:g}"


def _state(missing: str | None) -> str:
    return f"needs {missing}" if missing else "ready"
