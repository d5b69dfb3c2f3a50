"""The guide that leads from no model to a working prompt."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from dexter.ai.choice import NoModel
from dexter.frontends.tui.app import App
from dexter.frontends.tui.choices import Choice
from dexter.frontends.tui.commands.login import ask_login
from dexter.runtime.settings import update_settings
from dexter.system import foreground
from dexter.system.documents import update_document
from dexter.system.errors import DexterError, InputError, sentence
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place
from dexter.system.text import bare_urls

_WELCOME = (
    "Dexter needs a model\nNo key is set and no local server answers. How do you want to start?"
)
_OWN_SERVER = "own-server"


async def set_up(app: App, rest: str) -> None:
    """Returns with a session open, or raises if the user leaves the guide."""
    ways: list[Choice[Callable[[App], Awaitable[str | None]]]] = [
        Choice(ask_login, "Enter a key or sign in", "Z.ai, Anthropic, OpenAI, OpenRouter and more"),
        Choice(_pick_server, "Use a local server", "Ollama, llama.cpp, LM Studio or vLLM"),
        Choice(_start_starter, "Start the starter model", "3.4 GB to download; only a taste"),
    ]
    while way := await app.dialogs.pick(_WELCOME, ways):
        try:
            if model := await way(app):
                controls = await app.series.open(model)
                if way is not _start_starter:  # which is not always running
                    update_settings(defaultModel=controls.session.model, defaultProvider=None)
                app.transcript.note(f"Ready, with {controls.session.model}.", "success")
                if way is ask_login:
                    app.transcript.note("If the key is refused, /login takes another.")
                return
        except DexterError as error:
            app.transcript.note(sentence(str(error)), "error")
            if app.series.controls:
                return
    raise DexterError("There is no model yet; send a prompt or /model to see the guide again")


async def _pick_server(app: App) -> str | None:
    if not (found := await app.series.usable_models()):
        title = "The server's port or address\nStart it first. LM Studio uses port 1234, vLLM 8000."
        if not (address := (await app.dialogs.input(title) or "").strip()):
            return None
        url = _url(address)
        row: JsonObject = {
            "api": "openai-completions",
            "baseUrl": f"{url.removesuffix('/v1')}/v1",
        }
        if not (found := await app.series.usable_models({_OWN_SERVER: row})):
            raise NoModel(
                f"No server lists a model at {bare_urls(url)}; start it and load one, "
                f"or name its model in {Place.MODELS.path}."
            )
        costs = [
            Choice(True, "Free", "it runs the model itself"),
            Choice(False, "Paid", "a proxy; cap it with --max-tokens"),
        ]
        if (free := await app.dialogs.pick("What does this server cost?", costs)) is None:
            return None
        row["local"] = free
        update_document(
            Place.MODELS.path,
            lambda file: file.setdefault("providers", {}).update({_OWN_SERVER: row}),
        )
    return await app.dialogs.pick("Model", [Choice(str(model), str(model)) for model in found])


def _url(address: str) -> str:
    url = f"127.0.0.1:{address}" if address.isdecimal() else address.rstrip("/")
    url = url if "://" in url else f"http://{url}"
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = parts.hostname and parts.port != 0 and " " not in url
        if parts.scheme in ("http", "https") and plain:
            return url
    raise InputError("That is not an address; write a port, HOST:PORT or a URL.")


async def _start_starter(app: App) -> str | None:
    command = [sys.executable, "-P", "-m", "dexter", "local", "start", "starter"]
    with app.display.lent():
        code = await foreground.run(command, Path.cwd(), app.display.terminal.fds)
    if code:
        return None
    app.series.reload()  # the provider is registered only while its server runs
    return "local"
