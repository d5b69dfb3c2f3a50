"""EPUB: the chapters in the order of its spine."""

import posixpath
from io import BytesIO
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from dexter.extensions.kit.documents import html
from dexter.extensions.kit.documents.document import Document
from dexter.system.errors import InputError

_ENCRYPTION = "META-INF/encryption.xml"


def document(data: bytes) -> Document:
    archive = ZipFile(BytesIO(data))

    def read(name: str) -> bytes:
        if name not in archive.namelist():
            raise InputError(f"it is damaged: its part {name} is missing")
        return archive.read(name)

    def elements(name: str, tag: str) -> list[Element]:
        return fromstring(read(name)).findall(f".//{{*}}{tag}")

    package = elements("META-INF/container.xml", "rootfile")[0].attrib["full-path"]
    folder = posixpath.dirname(package)
    files = {item.get("id"): unquote(item.get("href", "")) for item in elements(package, "item")}
    chapters = [
        posixpath.normpath(posixpath.join(folder, files[entry.get("idref")]))
        for entry in elements(package, "itemref")
    ]
    if _ENCRYPTION in archive.namelist():  # free books have one too, for their fonts
        locked = {unquote(one.get("URI", "")) for one in elements(_ENCRYPTION, "CipherReference")}
        if locked.intersection(chapters):
            raise InputError("it is encrypted with DRM; get a copy without")

    def part(number: int) -> list[str]:
        text, _ = html.decoded(read(chapters[number - 1]))
        # Unlike lxml's parser of HTML, this one knows that `<a/>` is closed.
        return [html.markdown(text, parser="html.parser")]

    return Document("an EPUB book", part, "chapter", len(chapters))
