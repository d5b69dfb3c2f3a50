"""A server's prompts as slash commands."""

from dexter.extensions.mcp.listing import RemotePrompt
from dexter.extensions.mcp.names import full_names
from dexter.extensions.mcp.server import Server
from dexter.extensions.templates.arguments import split
from dexter.system.errors import InputError
from dexter.system.text import one_line


def prompts_of(server: Server) -> dict[str, RemotePrompt]:
    """Those that are known without asking it."""
    known = server.listing.prompts if server.listing else []
    names = full_names(server.prefix, (prompt.name for prompt in known))
    return {names[prompt.name].lower(): prompt for prompt in known}


def usage(prompt: RemotePrompt) -> str:
    words = (name if needed else f"[{name}]" for name, needed in prompt.arguments.items())
    return one_line(" ".join(words))


async def fetch(server: Server, name: str, typed: str) -> tuple[str, int]:
    """And the number of images that it leaves out. Raises `InputError` and `ServerFault`."""
    await server.ready()
    from dexter.extensions.mcp.content import combined

    known = prompts_of(server)
    if not (prompt := known.get(name.lower())):
        advice = f"choose from /{', /'.join(known)}" if known else "it has none"
        raise InputError(f"The MCP server {server.name} has no prompt /{one_line(name)}; {advice}.")
    given = _arguments(list(prompt.arguments), typed)
    if given is None or any(key not in given for key, must in prompt.arguments.items() if must):
        raise InputError(f"Write /{name} {usage(prompt)}".strip() + ".")
    result = await server.ask(lambda client, renew: client.get_prompt(prompt.name, given))
    text, images = combined(message.content for message in result.messages)
    return text, len(images)


def _arguments(names: list[str], typed: str) -> dict[str, str] | None:
    """By `name=value` or in order, where the last takes all that is left. None for too many."""
    given, loose = {}, []
    for word in split(typed):
        key, equals, value = word.partition("=")
        if equals and key in names:
            given[key] = value
        else:
            loose.append(word)
    if not (left := [name for name in names if name not in given]):
        return None if loose else given
    words = [*loose[: len(left) - 1], " ".join(loose[len(left) - 1 :])]
    return given | {name: word for name, word in zip(left, words, strict=False) if word}
