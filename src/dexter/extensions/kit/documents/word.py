"""DOCX. It has no pages until a program lays it out."""

from io import BytesIO

import mammoth

from dexter.extensions.kit.documents import html
from dexter.extensions.kit.documents.document import Document
from dexter.system.errors import InputError

_STYLES = "p[style-name='Title'] => h1:fresh\ncomment-reference => sup"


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
    return Document("a Word document", lambda _: [text])
