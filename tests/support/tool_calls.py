"""Calling tools the way a model does: through the scripted server and a real session."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import dexter
from dexter.testing import Call, Reply


@dataclass(frozen=True)
class Outcome:
    text: str
    is_error: bool
    details: Any
    images: tuple


class Caller:
    def __init__(self, server, session, events):
        self.server, self.session, self.events = server, session, events

    async def batch(self, *calls):
        """The outcomes of the calls of one reply."""
        self.server.script(Reply(calls=calls), "Done.")
        result = await self.session.prompt("Go on.")
        assert result.status == "done", result.error
        return self.outcomes()[-len(calls) :]

    @property
    def warnings(self):
        return [e.message for e in self.events if isinstance(e, dexter.events.Notice)]

    def outcomes(self):
        return [
            Outcome(m.content[0].text, m.is_error, m.details, m.content[1:])
            for m in self.session.messages
            if isinstance(m, dexter.messages.ToolResultMessage)
        ]

    async def call(self, tool, /, **arguments):
        return (await self.batch(Call(tool, arguments)))[0]

    async def ok(self, tool, /, **arguments):
        """The text of a call that must succeed."""
        outcome = await self.call(tool, **arguments)
        assert not outcome.is_error, outcome.text
        return outcome.text

    async def error(self, tool, /, **arguments):
        """The text of a call that must fail."""
        outcome = await self.call(tool, **arguments)
        assert outcome.is_error, outcome.text
        return outcome.text


@asynccontextmanager
async def calling(server, *extra_tools, ui=None, **options):
    def setup(api):
        for tool in extra_tools:
            api.register_tool(tool)

    events = []
    options["extensions"] = [setup, *options.get("extensions", ())]
    async with dexter.open_session(dexter.Options(**options), events.append, ui) as session:
        yield Caller(server, session, events)


def edits(path, *texts):
    """The arguments of `edit`, from old and new texts in turn."""
    pairs = zip(texts[::2], texts[1::2], strict=True)
    return {"path": path, "edits": [{"oldText": old, "newText": new} for old, new in pairs]}
