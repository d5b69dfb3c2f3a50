"""DOCX. It has no pages until a program lays it out."""

import re
from io import BytesIO
from zipfile import ZipFile

import mammoth

from dexter.extensions.kit.documents import html
from dexter.extensions.kit.documents.document import Document
from dexter.system.errors import InputError

_STYLES = "p[style-name='Title'] => h1:fresh\ncomment-reference => sup"
_UNREAD = {
    "equations": rb"<m:oMath\b",
    "charts": rb"<cx?:chart\b",
    "diagrams": rb"<dgm:relIds\b",
    "embedded files": rb"<o:OLEObject\b|<w:altChunk\b",
}


def document(data: bytes) -> Document:
    converted = mammoth.convert_to_html(
        BytesIO(data),
        style_map=_STYLES,
        include_embedded_style_map=False,
        external_file_access=False,
        convert_image=mammoth.images.img_element(lambda image: {}),
    )
    text = html.markdown(converted.value)
    if text and not text.replace("![]()", "").strip():
        raise InputError("it holds only pictures, as a scanned document does; run OCR on them")
    if unread := _unread(ZipFile(BytesIO(data))):
        text = f"(It has {', '.join(unread)}, which are not read.)\n\n{text}"
    return Document("a Word document", lambda _: [text])


def _unread(archive: ZipFile) -> list[str]:
    """The library leaves these out without a trace."""

    def markup(names: str) -> bytes:
        return b"".join(archive.read(n) for n in archive.namelist() if re.fullmatch(names, n))

    body, edges = markup(r"word/document\d*\.xml"), markup(r"word/(header|footer)\d*\.xml")
    found = [what for what, mark in _UNREAD.items() if re.search(mark, body)]
    return found + ["headers or footers"] * bool(re.search(rb"<w:t\b[^<>]*+>[\d\s]*+[^<]", edges))
