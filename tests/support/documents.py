"""Documents for the tests of `parse_document`, and its parser without the process around it."""

import json
import re
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from dexter.extensions.kit.documents.excerpts import Request, excerpt
from dexter.system.errors import InputError
from scripts.document_samples import FOLDER

SAMPLES = FOLDER / "samples"
CARGO = """\
| Quay | Cargo | Tonnes |
| --- | --- | --- |
| North | Salt \\| sand | 120 |
| (merged ↑) | Timber<br>and rope | 45 |
| Total | (merged ←) | 165 |"""
PICTURE = "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI\n"


def parse(path, pages="", sheet="", offset=0, max_bytes=50_000):
    return excerpt(Request(bytes(Path(path)), pages, sheet, offset, max_bytes))


def refusal(path, **arguments):
    with pytest.raises(InputError) as raised:
        parse(path, **arguments)
    return str(raised.value)


def saved(name, data):
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def arguments_in(rest):
    return {name: json.loads(value) for name, value in re.findall(r'(\w+)=(".*?"|\d+)', rest)}


def zipped(members, sample=None):
    """An archive of these members, and of the sample's other ones."""
    if sample:
        with ZipFile(SAMPLES / sample) as old:
            members = {name: old.read(name) for name in old.namelist()} | members
    with ZipFile(data := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def words(text, x=50, y=700):
    return f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET\n"


def pdf(pages, entries=""):
    """From each page's drawing operators. `entries` go into every page's dictionary."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 600 800]"
        "/Resources<</Font<</F 3 0 R>>>>>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for page in pages:
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {len(objects) + 2} 0 R{entries}>>")
        objects.append(f"<</Length {len(page)}>>stream\n{page}\nendstream")
    body, places = "%PDF-1.4\n", ""
    for number, one in enumerate(objects, 1):
        places += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{one}\nendobj\n"
    size = len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n{places}"
    return f"{body}{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"
