"""`inspect_artifact`: what an ELF, Mach-O or PE file is made of. The file is never run."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext
from dexter.extensions.kit import extra
from dexter.extensions.kit.readiness import Readiness
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.settings import Settings
from dexter.tools.workspace import reads_path

MAX_FILTER_CHARS = 200
_DESCRIPTION = (
    "Inspect a compiled binary, executable or shared library (ELF, Mach-O, PE: .so, .dylib, .exe, "
    ".dll) without running it: architecture, sections with entropy, imported and exported "
    "symbols, strings, and whether Go, Rust, .NET, Bun, Node, Electron or PyInstaller built it."
)


class Arguments(Struct, frozen=True):
    path: str
    view: Literal["summary", "sections", "imports", "exports", "strings"] = "summary"
    filter: Annotated[
        str, Meta(max_length=MAX_FILTER_CHARS, description="Plain text to look for, in any case")
    ] = ""
    architecture: Annotated[str, Meta(description="Which part of a universal Mach-O file")] = ""
    offset: Annotated[int, Meta(ge=0, description="As the last result gave it")] = 0


def tools(api: ExtensionAPI) -> list[Tool]:
    return [
        Tool("inspect_artifact", _DESCRIPTION, Arguments, _run, read_only=True, effects=reads_path)
    ]


def readiness(settings: Settings) -> list[Readiness]:
    lack = extra.missing("lief")
    return [Readiness("inspect_artifact", not lack, lack)]


async def _run(args: Arguments, context: ToolContext) -> str:
    extra.require("lief")
    from dexter.extensions.kit.binaries.tool import inspect

    return await inspect(args, context)
