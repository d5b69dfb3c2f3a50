"""Symbols in each language, and pieces that cover any text."""

import random

import pytest

from dexter.extensions.kit.trove import pieces as cutting
from dexter.extensions.kit.trove.languages import language_of
from dexter.extensions.kit.trove.pieces import MAX_DEPTH, MAX_PIECE_LINES, cut

SAMPLES = {
    "a.py": (
        "import os\n# Why.\n@final\nclass A:\n    async def b(self):\n        def c(): ...\n",
        [(1, ""), (2, "A"), (5, "A.b")],
    ),
    "a.js": (
        "/** Why. */\nexport function a() {}\nconst b = () => 1;\nclass C {\n  d() {}\n}\n"
        "exports.e = function () {};\n",
        [(1, "a"), (3, "b"), (4, "C"), (5, "C.d"), (6, "C"), (7, "e")],
    ),
    "a.ts": (
        "interface A { x: 1 }\ntype B = A;\nenum C {}\nabstract class D<T> {\n  e = () => 1;\n}\n",
        [(1, "A"), (2, "B"), (3, "C"), (4, "D"), (5, "D.e"), (6, "D")],
    ),
    "a.tsx": ("const A = (p: P) => <b>{p.x}</b>;\n", [(1, "A")]),
    "a.jsx": (
        "export const A = memo(() => <b />);\nconst b = require('b');\n",
        [(1, "A"), (2, "")],
    ),
    "a.go": (
        "package p\n// A is.\ntype A[T any] struct{}\nfunc (a *A[T]) B() {}\nfunc c() {}\n",
        [(1, ""), (2, "A"), (4, "A.B"), (5, "c")],
    ),
    "a.rs": (
        "#[derive(Debug)]\nstruct A<T>(T);\nimpl<T> X for A<T> {\n  fn b() {}\n}\n"
        "macro_rules! c { () => {} }\n",
        [(1, "A"), (3, "A"), (4, "A.b"), (5, "A"), (6, "c")],
    ),
    "A.java": (
        "class A {\n  A() {}\n  /** Why. */\n  @Override\n  int b() { return 1; }\n}\n"
        "record C(int x) {}\n",
        [(1, "A"), (2, "A.A"), (3, "A.b"), (6, "A"), (7, "C")],
    ),
    "a.c": (
        "#include <x.h>\nstatic char **\na(void) {}\nstruct b { int x; };\n#define C(x) x\n"
        "typedef int d;\nstruct b e;\n",
        [(1, ""), (2, "a"), (4, "b"), (5, "C"), (6, "d"), (7, "")],
    ),
    "a.CPP": (
        "namespace n {\ntemplate <class T>\nclass A {\n  int &b() {}\n};\nvoid A<T>::c() {}\n}\n",
        [(1, ""), (2, "A"), (4, "A.b"), (5, "A"), (6, "A::c"), (7, "")],
    ),
    "a.rb": ("def a\nend\n", [(1, "")]),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("path", SAMPLES)
def test_definitions_start_at_their_comments_and_have_their_owners_names(path, ending):
    text, expected = SAMPLES[path]
    pieces = cut(text.replace("\n", ending), language_of(path))
    assert [(piece.first, piece.title) for piece in pieces] == expected


def test_a_long_function_is_divided_and_what_it_holds_is_local():
    text = "function outer() {\n" + "  step();\n" * 100 + "  function inner() {}\n}\n"
    pieces = cut(text, language_of("a.js"))
    assert [piece.title for piece in pieces] == ["outer"] * 3 + ["outer.inner", "outer"]
    assert [piece.defines for piece in pieces if piece.defines] == ["outer"]


def test_what_is_nested_too_deeply_is_plain_text():
    text = "".join(f"function f{n}() {{\n" for n in range(500)) + "}\n" * 500
    assert 10 < len({piece.title for piece in cut(text, language_of("a.js"))}) <= MAX_DEPTH


def test_what_there_is_no_time_for_is_plain_text(monkeypatch):
    monkeypatch.setattr(cutting, "MAX_CPU_SECONDS", 0)
    last = cut("def a(): ...\n" * 2000, language_of("a.py"))[-1]
    assert (last.last, last.title) == (2000, "")


@pytest.mark.parametrize("path", SAMPLES)
def test_each_line_of_broken_code_is_in_exactly_one_piece(path):
    chance = random.Random(path)
    parts = [*SAMPLES[path][0].split(" "), "\n", "\n\n", "{", "}", "é", "変", "\f", "\r", "\u2028"]
    for _ in range(20):
        text = " ".join(chance.choices(parts, k=chance.randrange(200)))
        filled = {n for n, line in enumerate(text.split("\n"), 1) if line.strip()}
        pieces = cut(text, language_of(path))
        spans = [sorted(filled & {*range(piece.first, piece.last + 1)}) for piece in pieces]
        assert [n for span in spans for n in span] == sorted(filled)
        assert all(0 < len(span) <= MAX_PIECE_LINES for span in spans)
