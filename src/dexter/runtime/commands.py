"""Slash commands."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence

from msgspec import Struct

from dexter.agent.result import Result
from dexter.system import debuglog
from dexter.system.errors import DexterError

CommandHandler = Callable[[str], Awaitable[Result | str | None] | Result | str | None]


class Command(Struct, frozen=True):
    owner: str
    handler: CommandHandler
    description: str

    async def run(self, arguments: str) -> Result:
        try:
            answer = self.handler(arguments)
            answer = await answer if inspect.isawaitable(answer) else answer
        except DexterError:
            raise
        except (Exception, SystemExit) as error:
            fault = f"A command of the extension {self.owner} failed: {debuglog.record(error)}"
            raise DexterError(fault) from error
        return answer if isinstance(answer, Result) else Result(status="done", answer=answer or "")


class Prompts(Struct, frozen=True):
    """Names that stand for the text of a prompt. Which there are may change at any time."""

    offers: Callable[[], Mapping[str, str]]
    """Each name with its description."""
    expand: Callable[[str, str], str | None] = lambda name, rest: None
    """Takes the name and the text after it, and gives None for a name that is not its own."""
    fetch: Callable[[str, str], Awaitable[str | None]] | None = None
    """The same, for a text that must come from elsewhere."""
    files: Callable[[], Mapping[str, str]] = dict
    """The file behind each name that has one."""


async def expanded(text: str, prompts: Sequence[Prompts]) -> str:
    """With the text of a server's prompt, a skill or a template in place of its `/name`."""
    name, rest = split_command(text)
    if not name:
        return text
    for some in prompts:
        if some.fetch and (fetched := await some.fetch(name, rest)):
            return fetched
    texts = (some.expand(name, rest) for some in prompts)
    return next((found for found in texts if found is not None), text)


def split_command(text: str) -> tuple[str, str]:
    """The name and the rest of `/name rest`. The name is empty for other text."""
    name, *rest = text.split(maxsplit=1) or [""]
    return (name[1:], "".join(rest).strip()) if name.startswith("/") else ("", text)
