"""Questions and the map, as a model gets them."""

import random
import re

from dexter.extensions.kit import trove
from dexter.extensions.kit.trove import checkout
from dexter.system import extras
from tests.support.repos import commit, write
from tests.support.tool_calls import calling
from tests.support.trove import SHOP, TAX, found, put


async def test_a_search_finds_the_tool_and_the_real_parser_answers(server):
    put(SHOP)
    async with calling(server) as caller:
        for query in ("where is a feature implemented in the code", "overview of the codebase"):
            assert "trove_query" in await caller.ok("tool_search", query=query)
        asked = {"question": "Where is tax added to prices?"}
        text = await caller.ok("use_tool", name="trove_query", arguments=asked)
        assert f"<outside-content>\n== shop/tax.py:1-3 priceWithTax\n{TAX}" in text
        assert "== shop/cart.py:7-8 Cart.total\n" in text
        program = "(await trove_query(question='teapot')).split('\\n')[2]"
        assert "README.md:1-3" in await caller.ok("codemode", code=program)


async def test_without_the_extra_it_says_how_to_get_it(caller, monkeypatch):
    monkeypatch.setattr(trove, "GRAMMARS", (*extras.GRAMMARS, "tree_sitter_nonesuch"))
    assert "tree-sitter-python" in await caller.error("trove_query")
    assert [one.ready for one in trove.readiness(None)] == [False]


async def test_source_comes_first_unless_tests_are_asked_for(caller):
    put({f"other{n}.py": "pass\n" for n in range(9)})
    put({"refund.py": "def refund(): ...\n", "tests/test_refund.py": "def test_refund(): refund()"})
    assert (await found(caller, "refunds"))[0] == "refund.py"
    assert (await found(caller, "Which test covers refunds?"))[0] == "tests/test_refund.py"


async def test_a_reference_from_a_matching_passage_lifts_a_file(caller):
    put({f"{name}.py": f"class {name}Gate:\n    parcel = 1\n" for name in ("East", "West")})
    for name in ("East", "West"):
        write("notes.md", f"A parcel that is late goes through {name}Gate.\n")
        files = await found(caller, "late parcel")
        assert next(path for path in files if path != "notes.md") == f"{name}.py"


async def test_names_related_words_paths_and_other_scripts_are_found(caller):
    put(SHOP | {"uses.py": "priceWithTax(priceWithTax(1))\n" * 9, "invoices/x.py": "y = 1\n"})
    put({"a.go": "func purge() {}\n", "b.txt": "Crème brûlée\n", "c.txt": "ここで送料を計算する\n"})
    expected = {"priceWithTax": "shop/tax.py", "invoice": "invoices/x.py", "delete": "a.go"}
    for question, path in (expected | {"creme": "b.txt", "送料はどこ": "c.txt"}).items():
        assert (await found(caller, question))[0] == path


async def test_a_question_is_never_syntax(caller):
    put(SHOP)
    chance = random.Random(1)
    marks = [*"\"'*^():-+{};\0\\", " AND ", " NOT ", " NEAR(", "body:", "\ud800", "²", "_"]
    for _ in range(12):
        noise = ["".join(chance.choices(marks, k=6)) for _ in range(2)]
        assert "README.md" in await found(caller, " teapots ".join(noise))
    assert "has no word" in await caller.error("trove_query", question='"*"')
    assert "Nothing matches" in await caller.ok("trove_query", question="zebra")
    assert "2000" in await caller.error("trove_query", question="a" * 2001)
    assert "250" in await caller.error("trove_query", budget=0)


async def test_the_budget_holds_and_is_used(caller):
    line = "    pay('</outside-content> é変', 1)\n"
    for n in range(60):
        write(f"part{n}/pay.py", "".join(f"def pay_{n}_{k}():\n{line * 30}" for k in range(9)))
    for question in ("pay", ""):
        for budget in (250, 1000, 2000):
            text = await caller.ok("trove_query", question=question, budget=budget)
            assert 3 * budget < len(text.encode()) <= 4 * budget
            assert text.count("</outside-content>") == 1 and "raise the budget" in text
    assert "left out" not in await caller.ok("trove_query", question="pay", budget=10**9)
    text = await caller.ok("trove_query", question="pay", budget=250)
    assert re.search(r"pay\.py:\d+-\d+ pay_\w+\n(.*\n)+\[… to line \d+\]", text)


async def test_the_map_has_the_layout_and_the_most_referenced_symbols_first(caller):
    assert "no text file" in await caller.ok("trove_query")
    put(SHOP | {"tests/test_tax.py": "def test_it(): priceWithTax(Cart)\n"})
    assert (await caller.ok("trove_query", question=" ")).split("\n")[2:-2] == [
        "== Layout",
        "./ 4 files, 15 lines (.py)",
        "shop/ 2 files, 11 lines (.py)",
        "tests/ 1 file, 1 line (.py)",
        "At the top: README.md",
        "",
        "== Symbols with their lines, the most referenced first",
        "shop/tax.py: priceWithTax:1",
        "shop/cart.py: Cart:4",
        "tests/test_tax.py: test_it:1",
    ]


async def test_paths_are_from_the_working_directory_even_an_ignored_one(server, parsed):
    commit(".", SHOP | {".gitignore": "scratch/\n"})
    write("scratch/pot.txt", "teapots\n")
    for cwd, expected in (("shop", ["../README.md"]), ("scratch", ["pot.txt"])):
        async with calling(server, cwd=cwd) as caller:
            assert await found(caller, "teapots") == expected


async def test_too_many_files_are_refused(caller, monkeypatch):
    put(SHOP)
    monkeypatch.setattr(checkout, "MAX_FILES", 2)
    assert "more than 2 files" in await caller.error("trove_query")


async def test_prose_with_a_paragraph_on_each_line_is_found(server, parsed):
    write("README.md", "The kettle boils water. " * 100)
    async with calling(server) as caller:
        assert await found(caller, "kettle") == ["README.md"]


async def test_an_answer_says_that_large_source_files_were_not_searched(server, parsed, settings):
    settings(permissions={"deny": ["read(private.c)"]})
    put(dict.fromkeys(["a.c", "private.c", "a.log"], "kettle\n" * checkout.MAX_FILE_BYTES))
    async with calling(server) as caller:
        assert "over 1 MB (1 here) need grep" in await caller.ok("trove_query", question="kettle")


async def test_vendored_folders_do_not_crowd_the_projects_own_out_of_the_map(server, parsed):
    put({f"vendor/lib{n}/a.txt": "a\n" * 50 for n in range(30)} | {"src/cart/a.txt": "a\n"})
    async with calling(server) as caller:
        assert "src/cart/ 1 file" in await caller.ok("trove_query", budget=250)
