"""Sessions of one prompt."""

from tests.support.requests import system_prompt
from tests.support.tool_calls import calling


async def fresh(server, **options):
    """The system prompt of a new session, and what its user was told."""
    server.script("Fine.")
    async with calling(server, **options) as model:
        await model.session.prompt("Hello.")
    return system_prompt(server.requests[-1]), "\n".join(model.warnings)


async def say(server, text, **options):
    async with calling(server, **options) as model:
        return (await model.session.prompt(text)).answer
