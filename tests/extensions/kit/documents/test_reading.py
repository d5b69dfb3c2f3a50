"""The samples were saved by LibreOffice. Other files are made here."""

import random
from datetime import time, timedelta
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pptx
import pytest
from lxml.etree import SubElement
from markdown_it import MarkdownIt
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from dexter.extensions.kit.documents import html, pdf, tables
from tests.support import documents
from tests.support.documents import CARGO, PICTURE, SAMPLES, parse, saved, words, zipped


@pytest.mark.parametrize("suffix", ["pdf", "docx", "html", "epub"])
def test_a_report_has_its_table_in_place(suffix):
    before, after = parse(SAMPLES / f"report.{suffix}").text.split(f"\n\n{CARGO}\n\n")
    assert "The office in Malmö counted the cargo." in before
    link = "the tides" if suffix == "pdf" else "[the tides](https://example.com/tides)"
    assert after.startswith(f"See {link} for more.")
    assert "Counted twice." in after
    assert "Salt" not in before + after


def test_a_word_document_keeps_headings_and_lists():
    assert "# Repairs\n\n- Paint the crane\n- Dredge" in parse(SAMPLES / "report.docx").text


def test_a_pdf_keeps_its_columns_of_text_apart():
    assert " ".join(parse(SAMPLES / "report.pdf", "3").text.split()) == (
        "## Page 3 ### Outlook The left column tells of the ferries, which will sail more often "
        "in the summer than before. The right column tells of the barges, which will stay at "
        "their moorings until the autumn."
    )


def test_a_pdf_table_without_side_lines_keeps_its_outer_columns():
    rules = "".join(f"40 {y} m 300 {y} l S\n" for y in (715, 695, 675)) + "150 675 m 150 715 l S\n"
    cells = words("Ship") + words("Crew", 160) + words("Tern", y=680) + words("4", 160, 680)
    text = parse(saved("a.pdf", documents.pdf([rules + cells]))).text
    assert "| Ship | Crew |\n| --- | --- |\n| Tern | 4 |" in text


def test_a_pdf_shows_what_was_filled_in_and_noted():
    marks = "/Annots[<</Subtype/Widget/T(Name)/V(Ada)>><</Subtype/Text/Contents(Check this)>>]"
    text = parse(saved("a.pdf", documents.pdf([words("Form")], marks))).text
    assert "Form\n\nField Name: Ada\n\nComment: Check this" in text


def test_a_page_that_cannot_be_read_among_others_says_why():
    pages = [PICTURE, words("Text"), "", words(r"\001\002\003")]
    assert parse(saved("a.pdf", documents.pdf(pages))).text.split("\n\n")[1:8:2] == [
        pdf.NO_TEXT,
        "Text",
        "(Empty.)",
        pdf.NO_LETTERS,
    ]


def test_a_workbook_shows_values_with_their_units_and_rows():
    found = parse(SAMPLES / "budget.xlsx")
    assert found.source == "an Excel workbook, sheets 1,3 of 3"
    assert found.text.startswith("Sheets: 1: Budget; 2: Rates (hidden); 3: Crew.")
    assert found.text.endswith("""
## Sheet 1: Budget

Harbour budget

| Row | Item | Due | Share | Cost | Account |
| --- | --- | --- | --- | --- | --- |
| 4 | Crane; paint \\| rust | 2025-02-01 | 7% | 1200.5 € | 00420 |
| 6 | Dredging<br>in Malmö | 2025-11-30 14:30:00 | 12.5% | 800 € | 00007 |
| 7 | Total | (merged ←) | (merged ←) | 2000.5 € |  |

## Sheet 3: Crew

| Row | Ship | Name |
| --- | --- | --- |
| 2 | Tern | Ada |
| 3 | (merged ↑) | Bo |

""")


@pytest.mark.parametrize("choice", [{"sheet": "rates"}, {"pages": "2"}])
def test_a_hidden_sheet_is_read_when_it_is_named(choice):
    text = parse(SAMPLES / "budget.xlsx", **choice).text
    assert text.startswith("## Sheet 2: Rates (hidden)")
    assert "| 2 | Pilot | #DIV/0! |" in text


def test_cells_that_a_program_wrote():
    cells = [
        ("=1+2", "General", "=1+2 (not calculated)"),
        (0.1 + 0.2, "0.0", "0.3"),
        (5, '0" %"', "5 %"),
        (1.5, '#,##0.00\\ "kg"', "1.5 kg"),
        (5, '"CHF "0.00;-0', "5 CHF"),
        (2000000, '0.0,,"M"', "2000000"),
        (5, "[$-409]0.00", "5"),
        (5, '"$"#,##0.00_)', "5 $"),
        (False, "General", "FALSE"),
        (0, "General", "0"),
        (time(9, 5), "h:mm", "09:05:00"),
        (timedelta(hours=30, minutes=5), "[h]:mm", "30:05:00"),
    ]
    book = openpyxl.Workbook()
    book.active.append(["Value"])
    for row, (value, style, _) in enumerate(cells, 2):
        book.active.cell(row, 1, value).number_format = style
    book.save("a.xlsx")
    rows = [f"| {row} | {cell[2]} |" for row, cell in enumerate(cells, 2)]
    assert parse("a.xlsx").text.strip().splitlines()[4:] == rows


def test_slides_have_their_notes_and_are_read_from_the_top():
    assert parse(SAMPLES / "talk.pptx").text == (
        "## Slide 1\n\n### Harbour talk\n\n- Repairs\n  - The crane\n\n"
        "Speaker notes: Thank the pilots first.\n\n"
        f"## Slide 2\n\n### Cargo\n\n{CARGO}\n\nBelow the table.\n\n"
    )


def test_a_slide_gives_its_groups_and_charts_and_says_that_it_is_hidden():
    talk = pptx.Presentation()
    slide = talk.slides.add_slide(talk.slide_layouts[6])
    slide.element.set("show", "0")
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "In a group"
    data = CategoryChartData()
    data.categories = ["May", "June"]
    data.add_series("Ships", [3, 4.5])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 50, 9, 9, data)
    talk.save("a.pptx")
    assert parse("a.pptx").text.endswith(
        "(This slide is hidden in the show.)\n\nIn a group\n\n"
        "Chart:\n\n|  | Ships |\n| --- | --- |\n| May | 3 |\n| June | 4.5 |\n\n"
    )


def test_a_book_is_read_in_the_order_of_its_spine_though_its_font_is_locked():
    book = {
        "META-INF/container.xml": '<c><rootfile full-path="in/book.opf"/></c>',
        "META-INF/encryption.xml": '<e><CipherReference URI="in/font.otf"/></e>',
        "in/book.opf": '<p><item id="a" href="a%20a.xhtml"/><item id="b" href="../b.xhtml"/>'
        '<itemref idref="b"/><itemref idref="a"/></p>',
        "in/a a.xhtml": "<html><head><title/><script/></head><body>Later&nbsp;on</body></html>",
        "b.xhtml": "<p>Sooner</p>",
    }
    text = parse(saved("a.epub", zipped(book))).text
    assert text == "## Chapter 1\n\nSooner\n\n## Chapter 2\n\nLater\xa0on\n\n"


def test_libreoffices_csv_with_semicolons_and_a_title():
    assert parse(SAMPLES / "budget.csv").text.startswith(
        "Harbour budget\n\n| Item | Due | Share | Cost | Account |\n"
        "| --- | --- | --- | --- | --- |\n"
        "| Crane; paint \\| rust | 1/2/2025 | 7.0% | 1200.50 € | 00420 |\n"
        "| Dredging<br>in Malmö | 30/11/2025 | 12.5% | 800.00 € | 00007 |\n"
    )


@pytest.mark.parametrize(
    "data",
    [
        'Name,Cost\nZoë,"1,5"\nBo,"2,5"\n',
        'Name, Cost\nZoë, "1,5"\nBo, "2,5"',
        "Name;Cost\nZoë;1,5\nBo;2,5\n",
        "\ufeffName;Cost\r\nZoë;1,5\r\nBo;2,5\r\n",
        "Name;Cost\rZoë;1,5\rBo;2,5\r",
        "sep=;\nName;Cost\nZoë;1,5\nBo;2,5\n",
        "\nName;Cost;;\n;;;\nZoë;1,5;;\n\nBo;2,5;;\n\n",
        "Name|Cost\nZoë|1,5\nBo|2,5\n",
        "Name\tCost\r\nZoë\t1,5\r\nBo\t2,5\r\n".encode("utf-16"),
        "Name;Cost\nZoë;1,5\nBo;2,5\n".encode("cp1252"),
    ],
)
def test_csv_reads_alike_however_it_was_saved(data):
    table = "| Name | Cost |\n| --- | --- |\n| Zoë | 1,5 |\n| Bo | 2,5 |\n\n"
    assert parse(saved("A.CSV", data)).text == table


@pytest.mark.parametrize(
    ("data", "start"),
    [
        ("Costs, by ship\n\na;b\n1,5;2,5\n", "Costs, by ship\n\n| a | b |\n"),
        ("Saved:,May\na,b,c,d\n1,2,3,4\n", "Saved: May\n\n| a | b | c | d |\n"),
        (",b\n0,2\n", "|  | b |\n"),
        ("In,,Out,\na,b,c,d\n", "| In |  | Out |  |\n"),
        ("id,name\n1,a\n2,b,x,y,z\n", "| id | name |  |  |  |\n"),
        ("Fruit\napple\nfig,ripe\npear\n", "| Fruit |  |\n"),
        ("name\nSmith; John\nDoe\n", "| name |\n| --- |\n| Smith; John |\n"),
        ("a\n1\n", "| a |\n| --- |\n| 1 |"),
    ],
)
def test_only_a_title_is_taken_out_of_the_table(data, start):
    assert parse(saved("a.csv", data)).text.startswith(start)


def test_no_cell_can_break_its_table():
    chance, reader = random.Random(1), MarkdownIt("commonmark").enable("table")
    for _ in range(200):
        cells = ["x" + "".join(chance.choices("a|\\\n\r`- \u2028", k=6)) for _ in range(4)]
        text = tables.table([["1", "2", "end"], [*cells[:2], "end"], [*cells[2:], "end"]])
        found = [token.content for token in reader.parse(text) if token.type == "inline"]
        assert found[2::3] == ["end"] * 3, cells


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<title>T</title><script>x()</script><!-- c --><p>a_b\n*c", "# T\n\na_b *c"),
        ('<a href="b c">d</a> <a href="javascript:x">e</a>', "[d](https://a.test/b%20c) e"),
        ('<img alt="Map" src="data:image/png;base64,AAAA">', "![Map]()"),
        ('<pre><code class="language-sh">a\n  ```\n</code></pre>', "````sh\na\n  ```\n````"),
        ("<table><tr><td>a<td>b<tr><td>c</table>", "| a | b |\n| --- | --- |\n| c |  |"),
        ("<table><tr><td><h1>Top</h1><td><pre>x</pre></table>", "# Top\n\n```\nx\n```"),
        ("<p>10<sup>3</sup>", "10<sup>3</sup>"),
        ("<header>Site</header>Lead<details><summary>Q</summary>A", "Site\n\nLead\n\nQ\n\nA"),
        ("<select><option>1<option>2</select><button>Go</button>", "[1][2][Go]"),
        ("<ruby>漢<rp>(</rp><rt>kan</rt><rp>)</rp></ruby>", "漢(kan)"),
        ('<math alttext="1/2"><mfrac><mn>1</mn><mn>2</mn></mfrac></math>', "$1/2$"),
        ("<math><msqrt>2</msqrt></math>", "<math><msqrt>2</msqrt></math>"),
    ],
)
def test_html_as_markdown(page, text):
    assert html.markdown(page, "https://a.test/") == text


@pytest.mark.parametrize(
    ("sample", "name"),
    [
        ("report.pdf", "REPORT.PDF"),
        ("report.pdf", "report.docx"),
        ("report.docx", "report"),
        ("budget.xlsx", "budget.csv"),
        ("report.html", "export.xls"),
    ],
)
def test_the_content_decides_and_not_the_name(sample, name):
    assert parse(saved(name, Path(SAMPLES, sample).read_bytes())) == parse(SAMPLES / sample)


@pytest.mark.parametrize(("declared", "encoding"), [("koi8-r", "koi8-r"), ("latin1", "utf-8")])
def test_a_page_says_in_which_encoding_it_was_read(declared, encoding):
    found = parse(saved("a.html", f'<meta charset="{declared}"><p>Порт'.encode(encoding)))
    assert (found.source, found.text) == (f"an HTML page in {encoding}", "Порт\n\n")


def test_tags_that_are_never_closed_lose_no_words():
    assert parse(saved("a.html", "<font>line " * 700)).text.split() == ["line"] * 700


def test_a_pdf_keeps_an_exponent_apart_from_its_number():
    page = "BT /F 10 Tf 50 700 Td (10) Tj /F 6 Tf 4 Ts (12) Tj /F 10 Tf 0 Ts ( m) Tj ET\n"
    small_capitals = "BT /F 10 Tf 50 600 Td (A) Tj /F 6 Tf (DA) Tj ET\n"
    text = parse(saved("a.pdf", documents.pdf([page + small_capitals]))).text
    assert "10<sup>12</sup> m\n\nADA\n" in text


def test_a_pdf_warns_of_text_from_right_to_left():
    hebrew = "/Helvetica/Encoding<</Differences[97/alef]>>"
    font = f"/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont{hebrew}>>>>>>"
    text = parse(saved("a.pdf", documents.pdf([words("a"), words("b")], font))).text
    assert text == f"## Page 1\n\n{pdf.RIGHT_TO_LEFT}\n\n\u05d0\n\n## Page 2\n\nb\n\n"


def test_a_word_document_says_what_it_has_that_is_not_read():
    with ZipFile(SAMPLES / "report.docx") as sample:
        body = sample.read("word/document.xml").decode()
    equation = '<m:oMath xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"/>'
    parts = {
        "word/document.xml": body.replace("</w:p>", f"{equation}</w:p>", 1),
        "word/header9.xml": "<w:t>Draft</w:t>",
    }
    text = parse(saved("a.docx", zipped(parts, "report.docx"))).text
    assert text.startswith("(It has equations, headers or footers, which are not read.)")
    numbered = zipped({"word/footer9.xml": "<w:t>1</w:t><w:tab/>\n"}, "report.docx")
    assert "not read" not in parse(saved("b.docx", numbered)).text


def test_a_text_box_with_an_equation_keeps_its_words():
    talk = pptx.Presentation()
    box = talk.slides.add_slide(talk.slide_layouts[6]).shapes.add_textbox(0, 0, 9, 9)
    box.text = "Energy is "
    SubElement(box.element.find(".//{*}p"), "{urn:a14}m")
    wrapper = SubElement(box.element.getparent(), "{urn:mc}AlternateContent")
    SubElement(wrapper, "{urn:mc}Choice").append(box.element)
    talk.save("a.pptx")
    assert "Energy is (An equation, which is not read.)" in parse("a.pptx").text
