"""A tool call in a few words."""

from dexter.system import jsontext
from dexter.system.jsontext import JsonObject

_TELLING_ARGUMENTS = ("command", "pattern", "query", "path", "id", "task", "url")


def unwrapped(name: str, arguments: JsonObject) -> tuple[str, JsonObject]:
    """The tool that does the work, with its arguments."""
    if name == "use_tool" and isinstance(inner := arguments.get("arguments", {}), dict):
        return str(arguments.get("name")), inner
    return name, arguments


def call_words(name: str, arguments: JsonObject, inside: str = "") -> tuple[str, str]:
    """Its name, and what it is asked. A path loses the prefix `inside`."""
    name, arguments = unwrapped(name, arguments)
    told = {key: str(arguments[key]) for key in _TELLING_ARGUMENTS if arguments.get(key)}
    if "path" in told:
        told["path"] = told["path"].removeprefix(inside) or "."
        if "pattern" in told and told["path"] != ".":
            told["pattern"] += f" in {told['path']}"
    return name, next(iter(told.values()), "") or jsontext.dumps(arguments) * bool(arguments)
