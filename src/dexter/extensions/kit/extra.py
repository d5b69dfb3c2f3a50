"""The packages of the extra `kit`."""

from dexter.agent.tool import ToolError
from dexter.system import extras
from dexter.system.errors import InputError


def missing(*modules: str) -> str:
    """How to get them, or nothing if they are installed."""
    try:
        extras.require("kit", "The research tools", *modules)
    except InputError as error:
        return str(error)
    return ""


def require(*modules: str) -> None:
    if how := missing(*modules):
        raise ToolError(f"Not run, and only the user should install it. {how}")
