"""Which reader a file needs. Its content decides, and its name only among kinds of text."""

import re
from importlib import import_module
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from dexter.extensions.kit.documents.document import ENCRYPTED, Document
from dexter.system.errors import InputError

MAX_UNPACKED_BYTES = 1024**3
MAX_MEMBERS = 20_000
MAX_MARKUP_BYTES = 64 * 1024**2
"""Of one part that is parsed as a whole, as all but a sheet are."""
MAX_HTML_BYTES = 20 * 1024**2
_SNIFF_BYTES = 1024
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_LEGACY = {"PowerPoint Document": "ppt", "WordDocument": "doc", "Workbook": "xls"}
_FOLDERS = {"word/": "word", "xl/": "workbook", "ppt/": "slides", "META-INF/container.xml": "epub"}
_OPEN_DOCUMENT = {b"text": "docx", b"spreadsheet": "xlsx", b"presentation": "pptx"}
_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|<\?xml[^>]*>|<!--.*?-->)*+<(?:!doctype html|html|table)\b",
    re.I | re.S,
)


def document(path: Path) -> Document:
    data, suffix = path.read_bytes(), path.suffix.lower()
    head = data[:_SNIFF_BYTES]
    if not data:
        raise InputError("it is empty")
    if head.startswith(b"PK\3\4"):
        return _read(_archive_reader(data), data)
    if head.startswith(_COMPOUND_FILE):
        raise InputError(_compound_cause(data))
    if head.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in head):
        return _read("pdf", data[head.index(b"%PDF-") :])
    if head.startswith(b"{\\rtf"):
        raise InputError(_convert("an RTF file", "docx"))
    is_html = bool(_HTML.match(head))
    if suffix in (".pdf", ".docx", ".xlsx", ".pptx", ".epub"):
        truth = "a web page, as from a failed download" if is_html else f"{head[:12]!r} and so on"
        raise InputError(f"its extension is {suffix}, but it holds {truth}")
    if b"\0" in head and not head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f"it is binary, with NUL bytes, and starts with {head[:8]!r}")
    if is_html or suffix in (".html", ".htm", ".xhtml"):
        if len(data) > MAX_HTML_BYTES:
            raise InputError(f"it is too large, with over {MAX_HTML_BYTES >> 20} MB of HTML")
        return _read("html", data)
    if suffix in (".csv", ".tsv"):
        return _read("delimited", data)
    raise InputError("it is no PDF, DOCX, XLSX, PPTX, CSV, HTML or EPUB file; for text, use read")


def _read(reader: str, data: bytes) -> Document:
    """Each reader's library takes longer to import than most files take to read."""
    found: Document = import_module(f"{__package__}.{reader}").document(data)
    return found


def _archive_reader(data: bytes) -> str:
    """`zipfile` gives no more of a member than its stated size, so a bomb cannot understate."""
    try:
        archive = ZipFile(BytesIO(data))
    except BadZipFile:
        raise InputError("it is cut short or damaged: its ZIP directory is missing") from None
    members, names = archive.infolist(), archive.namelist()
    if sum(m.file_size for m in members) > MAX_UNPACKED_BYTES or len(members) > MAX_MEMBERS:
        limits = f"{MAX_UNPACKED_BYTES >> 20} MB or {MAX_MEMBERS} files"
        raise InputError(f"it is too large, or a ZIP bomb: it unpacks to more than {limits}")
    markup = (m for m in members if m.filename.endswith(("xml", "html")))
    if any(m.file_size > MAX_MARKUP_BYTES and not m.filename.startswith("xl/") for m in markup):
        limit = f"{MAX_MARKUP_BYTES >> 20} MB of markup"
        raise InputError(f"it is too large, or a ZIP bomb: a part unpacks to more than {limit}")
    if any(member.flag_bits & 1 for member in members):
        raise InputError(ENCRYPTED)
    if "xl/workbook.bin" in names:
        raise InputError(_convert("a binary .xlsb workbook", "xlsx"))
    for start, reader in _FOLDERS.items():
        if any(name.startswith(start) for name in names):
            return reader
    kind = archive.read("mimetype").rpartition(b".")[2] if "mimetype" in names else b""
    if kind in _OPEN_DOCUMENT:
        raise InputError(_convert("an OpenDocument file", _OPEN_DOCUMENT[kind]))
    raise InputError("it is a ZIP archive and no document; unpack it")


def _compound_cause(data: bytes) -> str:
    """Office wraps encrypted files in its old container, whose streams are named in UTF-16."""

    def has(stream: str) -> bool:
        return f"{stream}\0".encode("utf-16-le") in data

    if has("EncryptedPackage"):
        return ENCRYPTED
    if old := next((suffix for stream, suffix in _LEGACY.items() if has(stream)), None):
        return _convert(f"in the legacy .{old} format", f"{old}x")
    return "it is a legacy or encrypted Office file that is cut short, or no document"


def _convert(what: str, to: str) -> str:
    return f"it is {what}; convert it, as with `soffice --headless --convert-to {to} FILE`"
