"""`parse_document`: PDF, Office, CSV, HTML and EPUB files as Markdown."""

from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext
from dexter.extensions.kit import extra
from dexter.extensions.kit.readiness import Readiness
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.settings import Settings
from dexter.tools.workspace import reads_path

_MODULES = ("mammoth", "markdownify", "openpyxl", "pdfplumber", "pptx")
_DESCRIPTION = (
    "Read a document as Markdown text, with its tables: PDF, Word DOCX, Excel XLSX spreadsheet, "
    "PowerPoint PPTX slides, CSV, HTML file or EPUB book. Long ones come in parts."
)


class Arguments(Struct, frozen=True):
    path: str
    pages: Annotated[
        str | int, Meta(description="Pages, slides, sheets or chapters: `3`, `2-5,9` or `7-`")
    ] = ""
    sheet: Annotated[str, Meta(description="A sheet's name, in place of pages")] = ""
    offset: Annotated[int, Meta(ge=0, description="As the last result gave it")] = 0


def tools(api: ExtensionAPI) -> list[Tool]:
    return [
        Tool("parse_document", _DESCRIPTION, Arguments, _run, read_only=True, effects=reads_path)
    ]


def readiness(settings: Settings) -> list[Readiness]:
    lack = extra.missing(*_MODULES)
    return [Readiness("parse_document", not lack, lack)]


async def _run(args: Arguments, context: ToolContext) -> str:
    extra.require(*_MODULES)
    from dexter.extensions.kit.documents.tool import parse

    return await parse(args, context)
