"""A PDF or a page as text. It runs in a process of its own."""

from msgspec import Struct

from dexter.extensions.kit.addresses import Address
from dexter.system.errors import InputError

PDF_PAGES = 20
"""Converted at a time. A whole book would take minutes."""


class Job(Struct, frozen=True):
    body: bytes
    address: Address
    charset: str | None = None
    whole: bool = False
    page: int = 1


class Content(Struct, frozen=True):
    text: str
    links: tuple[Address, ...] = ()
    """Those of the main text first."""
    start: int = 0
    """Where in the text the URL's fragment points."""
    needs_scripts: bool = False
    pages: tuple[int, int, int] | None = None
    """The first and the last of a PDF's that the text has, and how many there are."""


def pdf(job: Job) -> Content:
    from dexter.extensions.kit.documents.pdf import document

    read = document(job.body)
    if job.page > read.count:
        raise InputError(f"its last page is {read.count}")
    numbers = range(job.page, min(job.page + PDF_PAGES - 1, read.count) + 1)
    text = "\n\n".join("\n".join([f"## Page {n}\n", *read.part(n)]) for n in numbers)
    return Content(text, pages=(job.page, numbers[-1], read.count))
