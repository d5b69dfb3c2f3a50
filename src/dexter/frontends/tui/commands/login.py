"""`/login` and `/logout`."""

from dexter.ai.credentials import Credentials
from dexter.ai.login import flow, stored
from dexter.ai.providers import Providers
from dexter.frontends.tui.app import App
from dexter.frontends.tui.choices import Choice
from dexter.system.errors import DexterError


class _User:
    def __init__(self, app: App) -> None:
        self._dialogs, self._transcript = app.dialogs, app.transcript

    def tell(self, text: str) -> None:
        self._transcript.note(text, "text")

    def warn(self, text: str) -> None:
        self._transcript.warn(text)

    async def choose(self, ways: list[flow.Way]) -> flow.Way | None:
        choices = [Choice(way, flow.WAYS[way]) for way in ways]
        return await self._dialogs.pick("How do you want to log in?", choices)

    async def key(self, title: str) -> str | None:
        return await self._dialogs.input(title, secret=True)

    async def value(self, title: str) -> str | None:
        return await self._dialogs.input(title)

    async def wait(self, title: str) -> str | None:
        while (answer := await self._dialogs.input(title)) == "":  # a stray Enter gives nothing up
            pass
        return answer


async def log_in(app: App, rest: str) -> None:
    words = [word for word in rest.split() if word != "--file"]
    if len(words) > 1:
        raise DexterError("Write /login or /login PROVIDER; a key is asked for afterwards")
    if not (provider := await ask_login(app, "".join(words), "--file" in rest.split())):
        return
    if not (controls := app.series.controls):
        await app.controls(provider)
    elif controls.model.provider != provider:
        app.transcript.note(f"Use it with /model {provider}.")


async def ask_login(app: App, typed: str = "", in_file: bool = False) -> str | None:
    """Store a login, and return its provider if that has models to chat with."""
    providers = Providers(app.series.extensions.all.providers)
    if typed:
        name: str | None = flow.provider_named(providers, typed)
    else:
        credentials = Credentials(providers)
        choices = [
            Choice(id, id, " · ".join(filter(None, [row.name, credentials.origin(id)])))
            for id, row in providers.rows.items()
            if not row.local
        ]
        name = await app.dialogs.pick("Provider", choices)
    if not (name and await flow.log_in(providers, name, _User(app), in_file=in_file)):
        return None
    app.series.follow_login(name)
    return name if flow.has_chat(providers, name) else None


async def log_out(app: App, rest: str) -> None:
    if not (choices := [Choice(name, name) for name in stored.read()]):
        raise DexterError("No login is stored")
    if typed := rest or await app.dialogs.pick("Log out of", choices):
        await flow.log_out(Providers(app.series.extensions.all.providers), typed, _User(app))
        if app.series.controls:
            app.series.controls.read_keys()
