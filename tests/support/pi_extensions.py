"""A session with pi's extensions, and a user who answers from a list."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

from dexter import UI, Options, events
from dexter.runtime.loading import load
from dexter.runtime.session_series import SessionSeries
from tests.support import peers


def examples():
    """Those in the installed peer."""
    return Path(peers.program("pi")).resolve().parents[2] / "examples" / "extensions"


def extension(path, body, top=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"{top}\nexport default function (pi) {{ {body} }}\n")
    return Path(path).resolve()


def command(name, body):
    return f'pi.registerCommand("{name}", {{ async handler(rest, ctx) {{ {body} }} }});'


def tool(name, body):
    about = f'name: "{name}", description: "A tool.", parameters: {{ type: "object" }}'
    execute = f"async execute(id, args, signal, update, ctx) {{ {body} }}"
    return f"pi.registerTool({{ {about}, {execute} }});"


def says(name, what="process.pid"):
    return command(name, f"ctx.ui.notify({what})")


class User(UI):
    interactive = True

    def __init__(self):
        self.answers, self.asked, self.told, self.warned, self.events = [], [], [], [], []
        self.statuses, self.widgets, self.draft = {}, {}, None

    def hear(self, event):
        self.events.append(event)
        if isinstance(event, events.Notice):
            (self.warned if event.level == "warning" else self.told).append(event.message)

    async def select(self, title, options):
        self.options = options
        start = await self.input(title)
        return next(option for option in options if option.startswith(start))

    async def confirm(self, title, message=""):
        return await self.input(title)

    async def input(self, title, default="", *, secret=False):
        """With no answer left, the user has walked away."""
        self.asked.append(title)
        return self.answers.pop(0) if self.answers else await asyncio.Future()

    def set_draft(self, text):
        self.draft = text

    def set_status(self, key, text):
        self.statuses[key] = text

    def set_widget(self, key, lines):
        self.widgets[key] = lines

    async def say(self, text):
        result = await (await self.series.open()).session.prompt(text)
        assert result.status == "done", result.error
        return result

    @property
    def session(self):
        return self.series.controls.session


@asynccontextmanager
async def using(*extensions, **fields):
    options, user = Options(extensions=extensions, **fields), User()
    user.series = SessionSeries(options, *load(options))
    user.series.attach(user.hear, user)
    try:
        await user.series.open()
        yield user
    finally:
        await user.series.close()
