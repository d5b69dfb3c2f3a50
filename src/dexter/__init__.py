"""Dexter's SDK and extension API. What `__all__` lists is public; every other module is private.

Names load on first use, so that `dexter --version` imports nothing.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dexter import effects, events, hooks, messages
    from dexter.agent.result import Result
    from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
    from dexter.extensions.media.sdk import Classification, GeneratedImage, classify, generate_image
    from dexter.guard.limits import Limits
    from dexter.guard.spend import Spend
    from dexter.runtime.assembly import open_session
    from dexter.runtime.extension_api import ExtensionAPI
    from dexter.runtime.options import Options
    from dexter.runtime.session import Session
    from dexter.runtime.ui import UI
    from dexter.swarm.direct import run
    from dexter.swarm.task import Task
    from dexter.system.errors import DexterError, InputError, LimitReached
    from dexter.system.processes import Finished

__all__ = [
    "UI",
    "Classification",
    "DexterError",
    "ExtensionAPI",
    "Finished",
    "GeneratedImage",
    "InputError",
    "LimitReached",
    "Limits",
    "Options",
    "Result",
    "Session",
    "Spend",
    "Task",
    "Tool",
    "ToolContext",
    "ToolError",
    "ToolOutput",
    "classify",
    "effects",
    "events",
    "generate_image",
    "hooks",
    "messages",
    "open_session",
    "run",
]

_HOMES = {
    "agent.result": ("Result",),
    "agent.tool": ("Tool", "ToolContext", "ToolError", "ToolOutput"),
    "extensions.media.sdk": ("Classification", "GeneratedImage", "classify", "generate_image"),
    "guard.limits": ("Limits",),
    "guard.spend": ("Spend",),
    "runtime.assembly": ("open_session",),
    "runtime.extension_api": ("ExtensionAPI",),
    "runtime.options": ("Options",),
    "runtime.session": ("Session",),
    "runtime.ui": ("UI",),
    "swarm.direct": ("run",),
    "swarm.task": ("Task",),
    "system.errors": ("DexterError", "InputError", "LimitReached"),
    "system.processes": ("Finished",),
}
_MODULES = ("effects", "events", "hooks", "messages")

if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return __import__(f"dexter.{name}", fromlist=["__all__"])
        for home, names in _HOMES.items():
            if name in names:
                return getattr(__import__(f"dexter.{home}", fromlist=[name]), name)
        raise AttributeError(f"module 'dexter' has no attribute {name!r}")
