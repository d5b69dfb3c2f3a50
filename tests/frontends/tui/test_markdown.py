import random
import re
import sys
import tracemalloc

import pytest

from dexter.frontends.tui.lines import BLANK, width
from dexter.frontends.tui.markdown.stream import MarkdownStream, render_markdown
from dexter.frontends.tui.transcript.items import Prose
from dexter.frontends.tui.transcript.transcript import Transcript
from dexter.frontends.tui.transcript.viewer import Viewer

ANSWER = """\
# Plan

1. **Install** it, which takes a while on a slow line:
   ```sh
   pip install x
     --indented
   ```
2. [x] Edit `a.py` and __init__.py
   - 日本語の文章は空白なしで長く続くことがあります
     - [ ] deeper
- ```
  bare
  ```

> See [docs](https://example.org/é) &amp; <https://example.org/é>
> ```py
> a * b * c
> ```

| Name | Size |
|:--|--:|
| 漢字 | 1 |
| a\\|b<br>c | 1000 |
"""
SHOWN = """\
Plan

1. Install it, which takes a while on a
   slow line:
```sh
pip install x
  --indented
```
2. ✓ Edit a.py and __init__.py
   • 日本語の文章は空白なしで長く続くこ
     とがあります
     ○ deeper
•
```
bare
```

│ See docs (https://example.org/é) &
│ https://example.org/é
```py
a * b * c
```

Name   Size
─────  ────
漢字      1
a|b c  1000"""
CODE = ['x = """W', 'W"""', "/* W", "W */", "def W():", "    return 'W'", "", "W {", "}", "W" * 300]
WORDS = ["W", "W", "**W W**", "`W`", "*W", "[W](W)", "漢W字", "👩‍👩‍👧W", "e\u0301W", "\tW", "W" * 9]
LEADS = [
    "",
    "",
    "- ",
    "    - ",
    "12. ",
    "> ",
    "> > - ",
    "## ",
    "\t",
    "\u3000- ",
    "\x0c- ",
    "- [ ] ",
]


def texts(source, columns=80):
    return [row.text.rstrip() for row in render_markdown(source, columns)]


def colours(source):
    return {text.strip(): style for row in render_markdown(source, 80) for text, style in row.spans}


def document(rng):
    """Markdown in which each `W` has become a word that occurs once."""

    def words(most):
        return " ".join(rng.choices(WORDS, k=rng.randint(1, most)))

    rows = []
    for kind in rng.choices(["prose", "prose", "code", "table", "odd"], k=8):
        size = rng.choice([1, 3, 3, 50])
        if kind == "code":
            language = rng.choice(["", "python", "js", "css", "unknown"])
            rows += [f"```{language}", *rng.choices(CODE, k=size), "```"]
        elif kind == "table":
            count = rng.randint(1, 5)
            body = ["|".join(words(2) for _ in range(rng.randint(2, 6))) for _ in range(size)]
            rows += ["", "|W" * count + "|", "|:-:" * count + "|", *body, ""]
        elif kind == "odd":
            rows += rng.choices(["", "---", "W | W", "W\r", "\x1b[31mW", "|", ">"], k=3)
        else:
            rows += [rng.choice(LEADS) + words(20) for _ in range(3)]
    numbers = iter(range(10**6))
    return re.sub("W", lambda _: f"q{next(numbers)}z", "\n".join(rows))


def looks(rows):
    """Each character with its styles, however the spans are divided."""
    return [[(c, style.split()) for text, style in row.spans for c in text] for row in rows]


def test_a_typical_answer():
    assert "\n".join(texts(ANSWER, 40)) == SHOWN


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.sampled(10)
def test_any_division_gives_the_same_rows_which_fit_and_lose_nothing(seed):
    rng = random.Random(seed)
    source, columns = document(rng), rng.choice([20, 41, 80])
    stream, rows, at = MarkdownStream(), [], 0
    while at < len(source):
        stream.feed(source[at : (at := at + rng.choice([1, 2, 30, 900]))])
        rows += stream.render(columns)[0]
    rows += stream.render(columns, final=True)[0]
    assert looks(rows) == looks(render_markdown(source, columns))

    in_code = False
    for row in rows:
        in_code ^= row.text.startswith("```")
        assert in_code or width(row.text) <= columns
        assert not re.search("[\0-\x1f]", row.text)
    shown, source = "".join(row.text for row in rows), source.replace("\x1b[31m", "")
    assert all(shown.count(letter) >= source.count(letter) for letter in "qz0123456789漢👧")
    unbroken = "\n".join(texts(source, 10_000))
    assert set(re.findall(r"q\d+z", unbroken)) == set(re.findall(r"q\d+z", source))


def work_of(frame):
    """Function calls and the peak of new bytes, which unlike time do not depend on the load."""
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    tracemalloc.start()
    sys.setprofile(count)
    try:
        frame()
        return calls, tracemalloc.get_traced_memory()[1]
    finally:
        sys.setprofile(None)
        tracemalloc.stop()


@pytest.mark.parametrize("viewing", [False, True], ids=["inline", "viewer"])
@pytest.mark.parametrize(
    ("start", "piece"),
    [
        ("```python\n", "    total = f(1, 'two')\n"),
        ('```python\n"""\n', "a string that never ends\n"),
        ("```js\n", "minified();" * 50),
        ("|a|b|\n|-|-|\n", "|`one`|two|\n"),
        ("", "- an item with **weight**\n"),
        ("", "a | line that never ends, " * 4),
    ],
    ids=["code", "string", "code-line", "table", "list", "line"],
)
@pytest.mark.sampled(5)
def test_f11_the_work_of_a_frame_does_not_grow_with_the_message(start, piece, viewing):
    def work_after(count):
        transcript = Transcript(lambda: None)
        transcript.add(prose := Prose(thinking=False))
        viewer = Viewer(transcript)

        def frames(text=piece, times=8):
            for _ in range(times):
                prose.add(text)
                viewer.page(24, BLANK) if viewing else transcript.advance()

        frames(start + piece * count, 1)
        return work_of(frames)

    work_after(40)  # imports and caches
    (calls, size), (later_calls, later_size) = work_after(80), work_after(1200)
    assert later_calls < 1.2 * calls
    assert later_size < 1.5 * size + 30_000


def test_f12_code_has_no_gutter_and_is_not_wrapped():
    code = ["def f():", '    """', "    ```", '    """', "", f"    return {'1 + ' * 40}1"]
    source = "".join(f"  {text}\n" for text in ["```python", *code, "```"])
    assert texts(f"- item\n{source}after", 20) == ["• item", "```python", *code, "```", "after"]


@pytest.mark.parametrize(
    ("language", "opening", "closing", "role"),
    [("python", 'x = """', '"""', "syntaxString"), ("js", "/**", " */", "syntaxComment")],
)
def test_a_long_string_or_comment_keeps_its_colour_and_ends(language, opening, closing, role):
    inside = [f"if line {n}" for n in range(100)]
    found = colours("\n".join([f"```{language}", opening, *inside, closing, "return 7"]))
    assert {found[text] for text in inside} == {role}
    assert (found["return"], found["7"]) == ("syntaxKeyword", "syntaxNumber")


def test_one_huge_line_leaves_the_others_highlighted():
    assert colours(f"```py\nx = '{'a' * 5000}'\nreturn\n```")["return"] == "syntaxKeyword"


def test_a_column_widens_for_later_rows_of_a_long_table():
    rows = texts("|n|x|\n|-|-|\n" + "".join(f"|{n}|y|\n" for n in range(200)))
    assert [row.split() for row in rows[2:]] == [[str(n), "y"] for n in range(200)]


def test_a_table_too_wide_for_the_screen_becomes_records():
    source = "|Name|Kind|Place|\n|-|-|-|\n|alphabet|letters|school|\n|abacus|beads|shop|"
    assert "\n".join(texts(source, 20)) == (
        "Name: alphabet\nKind: letters\nPlace: school\n\nName: abacus\nKind: beads\nPlace: shop"
    )


def test_a_table_with_too_many_columns_stays_as_written():
    source = ["|a" * 65, "|-" * 65, "|b"]
    assert texts("\n".join(source), 200) == source


def test_unfinished_text_is_live_at_once():
    stream = MarkdownStream()
    stream.feed("One.\n\n```py\nx = 1\ny")
    done, live = stream.render(80)
    assert [row.text for row in done + live] == ["One.", "", "```py", "x = 1", "y"]


@pytest.mark.parametrize("start", ["", "- ", "> 12. "])
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.sampled(3)
def test_a_long_paragraph_is_finished_row_by_row_and_reads_the_same(start, seed):
    chance = random.Random(seed)
    words = ["plain", "words,", "**in bold here**", "`a b`", "[a link](u)", "*it*", "2 * 3", "漢字"]
    text = start + " ".join(chance.choices(words, k=400))
    stream, finished = MarkdownStream(), []
    for at in range(0, len(text), 7):
        stream.feed(text[at : at + 7])
        done, live = stream.render(40)
        finished += done
        assert len(live) <= 6
    finished += stream.render(40, final=True)[0]
    assert looks(finished) == looks(render_markdown(text, 40))
