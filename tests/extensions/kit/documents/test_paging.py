import random
import re

import openpyxl
import pytest

from dexter.extensions.kit.documents import excerpts, pdf, workbook
from dexter.extensions.kit.quoting import quoted
from tests.support import documents
from tests.support.documents import SAMPLES, arguments_in, parse, refusal, saved, words


def every_result(path, max_bytes, **call):
    results = [parse(path, max_bytes=max_bytes, **call)]
    while results[-1].rest:
        call |= arguments_in(results[-1].rest)
        results.append(parse(path, max_bytes=max_bytes, **call))
    assert all(len(quoted(r.source, r.text, r.rest).encode()) <= max_bytes for r in results)
    return [result.text for result in results]


@pytest.mark.parametrize(
    ("pages", "numbers"), [("2", "2"), ("2-", "23"), (" 3, 1 ", "13"), ("1-99", "123")]
)
def test_pages_are_chosen_by_number(pages, numbers):
    text = parse(SAMPLES / "report.pdf", pages).text
    assert re.findall(r"^## Page (\d)", text, re.M) == list(numbers)


@pytest.mark.parametrize(
    ("sample", "choice", "cause"),
    [
        ("report.pdf", {"pages": "4"}, "it has pages 1 to 3, not 4"),
        ("report.pdf", {"pages": "3-2"}, "not 3-2"),
        ("talk.pptx", {"pages": "0"}, "it has slides 1 to 2, not 0"),
        ("report.pdf", {"pages": "last"}, "pages must be like 3, 2-5,9 or 7-"),
        ("report.pdf", {"sheet": "A"}, "it is no workbook"),
        ("budget.csv", {"pages": "2"}, "has no fixed pages"),
        ("budget.csv", {"offset": 9999}, "the offset 9999 is past the end"),
        ("budget.xlsx", {"sheet": "Cost"}, "only Budget, Rates, Crew"),
    ],
)
def test_a_choice_that_the_file_lacks_says_what_it_has(sample, choice, cause):
    assert cause in refusal(SAMPLES / sample, **choice)


@pytest.mark.parametrize("seed", range(3))
def test_following_the_notes_gives_each_row_once_and_under_its_header(seed):
    chance, book, written = random.Random(seed), openpyxl.Workbook(), []
    for rows in chance.sample([1, 30, 90], 3):
        sheet = book.create_sheet() if written else book.active
        sheet.append(["Key", "Text"])
        for _ in range(rows):
            written.append(f"key{len(written)}")
            sheet.append([written[-1], "é" * chance.randrange(40)])
    book.save("a.xlsx")
    texts = every_result("a.xlsx", chance.randrange(1500, 2500))
    assert len(texts) > 1
    assert re.findall(r"key\d+", "".join(texts)) == written
    assert all(text.count("## Sheet") == text.count("| Row | Key | Text |") for text in texts)


def test_one_long_line_comes_in_parts():
    line = "".join(f"{n}é" for n in range(900))
    assert "".join(every_result(saved("a.html", f"<p>{line}"), 1500)).strip() == line


def test_a_thousand_pages_are_not_parsed_for_the_first_ones(monkeypatch):
    parsed, whole = [], pdf._page
    monkeypatch.setattr(pdf, "_page", lambda page: parsed.append(page) or whole(page))
    found = parse(saved("a.pdf", documents.pdf([words(f"Leaf {n}") for n in range(1, 1001)])))
    assert (found.source, found.rest) == ("a PDF, pages 1-50 of 1000", 'pages="51-1000"')
    assert found.text.endswith("## Page 50\n\nLeaf 50\n\n")
    assert len(parsed) == excerpts.MAX_PAGES


def test_a_long_sheet_is_not_read_to_its_end_for_its_first_rows(monkeypatch):
    book, read = openpyxl.Workbook(), []
    for row in range(1000):
        book.active.append([row])
    book.save("a.xlsx")
    monkeypatch.setattr(workbook, "_number", lambda value, style: read.append(value) or "1")
    assert re.fullmatch(r"offset=\d+", parse("a.xlsx", sheet="Sheet", max_bytes=2000).rest)
    assert 0 < len(read) < 300
