import random
import re
import struct

import pptx
import pytest

from dexter.extensions.kit.documents import formats
from dexter.system.errors import InputError
from tests.support.documents import PICTURE, SAMPLES, parse, pdf, refusal, saved, zipped

DRM = '<e><CipherReference URI="OEBPS/sections/section0002.xhtml"/></e>'


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        ("locked.pdf", "it is encrypted; save a copy without the password"),
        ("locked.xlsx", "it is encrypted; save a copy without the password"),
        ("report.doc", "legacy .doc format; convert it, as with `soffice --headless --convert-to"),
        ("budget.xls", "legacy .xls format"),
    ],
)
def test_what_libreoffice_locked_or_saved_in_an_old_format(sample, cause):
    assert cause in refusal(SAMPLES / sample)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", pdf([PICTURE] * 3), "it is scanned"),
        ("a.epub", zipped({"META-INF/encryption.xml": DRM}, "report.epub"), "encrypted with DRM"),
        ("a.epub", zipped({"META-INF/container.xml": '<c><rootfile full-path="x"/></c>'}), "x is"),
        ("a.pdf", "<!DOCTYPE html><p>Sign in", "extension is .pdf, but it holds a web page"),
        ("a.XLSX", "a,b\n", "extension is .xlsx, but it holds b'a,b\\n'"),
        ("a.doc", "{\\rtf1 a}", "an RTF file"),
        ("a.ods", zipped({"mimetype": "vnd.oasis.opendocument.spreadsheet"}), "convert-to xlsx"),
        ("a.docx", zipped({"a.txt": "a"}), "a ZIP archive and no document"),
        ("a.csv", b"\x89PNG\r\n\x1a\n\0\0", "it is binary"),
        ("a.csv", 'a,b\n1,"two\n3,4\n', "a quote on line 2 never closes"),
        ("a.csv", "", "it is empty"),
        ("a.py", "print('%PDF-')", "for text, use read"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_file_that_cannot_be_read_names_the_cause(name, data, cause):
    assert cause in refusal(saved(name, data))


def test_a_presentation_without_slides():
    pptx.Presentation().save("a.pptx")
    assert refusal("a.pptx") == "it has no slides"


@pytest.mark.parametrize(
    ("part", "limit"),
    [("xl/sheet.xml", formats.MAX_UNPACKED_BYTES), ("word/document.xml", formats.MAX_MARKUP_BYTES)],
)
def test_a_bomb_is_refused_by_the_size_that_it_states(part, limit):
    data = bytearray(zipped({part: "a" * 1000}))
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, limit + 1)
    assert re.search(f"a ZIP bomb: .* more than {limit >> 20} MB", refusal(saved("a", data)))


@pytest.mark.parametrize(
    "sample", ["report.pdf", "report.docx", "report.epub", "budget.xlsx", "talk.pptx"]
)
def test_a_file_cut_anywhere_says_so(sample):
    data, chance = (SAMPLES / sample).read_bytes(), random.Random(sample)
    for size in [len(data) - 3, *chance.sample(range(8, len(data) - 3), 60)]:
        assert "cut short" in refusal(saved(sample, data[:size])), size


def test_any_csv_is_read_or_refused_in_words():
    chance = random.Random(1)
    for _ in range(300):
        data = "".join(chance.choices('ab,;\t|" \r\n', k=chance.randrange(1, 30)))
        try:
            text = parse(saved("a.csv", data)).text
        except InputError as error:
            assert "never closes" in str(error)
        else:
            assert text.count("a") == data.count("a"), data
