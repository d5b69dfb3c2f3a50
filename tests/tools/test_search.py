"""`grep`, `find` and `ls`. Each `grep` test runs on ripgrep and on its stand-in."""

import os
from contextlib import suppress
from pathlib import Path

import pytest

from dexter.testing import Call
from dexter.tools import tree
from tests.support.peers import program


@pytest.fixture(params=["ripgrep", "stand-in"])
def grep(request, tools, tmp_path, setenv):
    """A function from sets of arguments to the lines of each result."""
    (folder := tmp_path / "bin").mkdir()
    if request.param == "ripgrep":
        (folder / "rg").symlink_to(program("rg"))
    setenv("PATH", str(folder))

    async def search(*searches):
        outcomes = await tools.batch(*(Call("grep", arguments) for arguments in searches))
        assert not any(outcome.is_error for outcome in outcomes), outcomes
        return [outcome.text.split("\n") for outcome in outcomes]

    return search


def make(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def paths(lines):
    return [line.partition(":")[0] for line in lines]


async def test_grep_takes_pis_arguments(grep):
    make({"a.py": "one\nTwo\nt.o\nfour\n", "sub/b.txt": "two\n"})
    assert await grep(
        {"pattern": "t.o"},
        {"pattern": "t.o", "literal": True},
        {"pattern": "^two$", "ignoreCase": True, "path": "a.py", "context": 1},
        {"pattern": "two", "path": "sub"},
        {"pattern": "o", "limit": 1},
    ) == [
        ["a.py:3:t.o", "sub/b.txt:1:two"],
        ["a.py:3:t.o"],
        ["a.py-1-one", "a.py:2:Two", "a.py-3-t.o"],
        ["sub/b.txt:1:two"],
        ["a.py:1:one", "[There may be more; raise limit or ask for less.]"],
    ]


async def test_grep_globs(grep):
    make(dict.fromkeys(["a.py", "src/b.py", "src/[id]/c.ts", "tests/d.py"], "x"))
    globs = ["*.py", "src/**/*.{py,ts}", "!tests", "!*.py", "src/[id]/*"]
    assert list(map(paths, await grep(*({"pattern": "x", "glob": glob} for glob in globs)))) == [
        ["a.py", "src/b.py", "tests/d.py"],
        ["src/[id]/c.ts", "src/b.py"],
        ["a.py", "src/[id]/c.ts", "src/b.py"],
        ["src/[id]/c.ts"],
        ["src/[id]/c.ts"],
    ]


async def test_grep_reads_files_as_people_save_them(grep):
    make({"bom": "\ufeffhit\n", "crlf": "no\r\nhit\r\n", "latin": b"caf\xe9\nhit"})
    make({"utf16": "hit\r\n".encode("utf-16"), "binary": b"\0\nhit\n", "bé: c": "hit"})
    make({"late": b"hit\n" + b"-\n" * 10_000 + b"\0", "long": "é" * 3000 + "wide"})
    os.mkfifo("fifo")
    os.symlink("bom", "link")
    os.symlink(".", "loop")
    assert await grep({"pattern": "^hit$"}, {"pattern": "wide"}) == [
        ["bom:1:hit", "bé: c:1:hit", "crlf:2:hit", "latin:2:hit", "utf16:1:hit"],
        ["long:1:" + "é" * 500 + "[…]"],
    ]


async def test_a_bad_name_or_ignore_line_does_not_spoil_a_search(grep, tools):
    make({".gitignore": "[broken\n", "a": "x"})
    with suppress(OSError):  # macOS allows no such name
        make({"caf\udce9": ""})
    assert await grep({"pattern": "x"}) == [["a:1:x"]]
    assert await tools.ok("find", pattern="a") == "a"


async def test_a_search_that_dies_is_not_taken_for_no_match(tools, project, setenv):
    make({"rg": "#!/bin/sh\nkill -9 $$\n"})
    os.chmod("rg", 0o755)
    setenv("PATH", str(project))
    assert "status -9" in await tools.error("grep", pattern="x")


async def test_grep_knows_posix_classes(grep):
    make({"a": "x 1\nxs1\n"})
    assert await grep({"pattern": "x[[:space:]][[:digit:]_]"}) == [["a:1:x 1"]]


async def test_grep_reports_a_bad_pattern(grep, tools):
    make({"a": "f(\nx"})
    for pattern in ("f(", "x{99999999999999999999}"):
        assert "set literal" in await tools.error("grep", pattern=pattern)
    assert "one line" in await tools.error("grep", pattern="f(\nx", literal=True)
    assert "NUL" in await tools.error("grep", pattern="\0")
    assert "does not exist" in await tools.error("grep", pattern="x", path="missing")


IGNORING = {
    ".gitignore": "*.log\n/src/made/\n",
    "src/.ignore": "secret.py\n",
    **dict.fromkeys([".hidden", "a.log", "src/a.py", "src/made/b.py", "src/secret.py"], "needle"),
}


@pytest.mark.parametrize("repository", [True, False])
async def test_b15_ignore_files_are_honoured(grep, tools, repository):
    make(IGNORING | ({".git/config": "needle"} if repository else {}))
    narrowed = [{}, {"glob": "*.{py,log}"}, {"path": "src"}, {"path": "src/made"}]
    found = await grep(*({"pattern": "needle", **more} for more in narrowed))
    expected = [[".hidden", "src/a.py"], ["src/a.py"], ["src/a.py"], ["src/made/b.py"]]
    assert list(map(paths, found)) == expected
    assert await tools.ok("find", pattern="*.{py,log}") == "src/a.py"
    assert await tools.ok("find", pattern="*.py", path="src") == "src/a.py"


@pytest.mark.ssh_in_ci
async def test_b15_an_ignore_file_above_the_repository_does_not_count(grep, tools):
    make({"../.gitignore": "*\n", ".git/HEAD": "", "src/a": "x"})
    assert await grep({"pattern": "x"}, {"pattern": "x", "path": "src"}) == [["src/a:1:x"]] * 2
    assert await tools.ok("find", pattern="a") == "src/a"


async def test_b15_a_dash_is_no_option_and_no_match_is_no_error(grep, tools):
    make({"-f": "--help\n"})
    found = await grep({"pattern": "--help", "path": "-f"}, {"pattern": "-v"})
    assert found == [["-f:1:--help"], ["No matches."]]
    assert await tools.ok("find", pattern="-f") == "-f"
    assert await tools.ok("find", pattern="*.c") == "No files match."


async def test_b15_hits_are_capped(grep):
    make({"a": "x\n" * 200_000})
    default, raised = await grep({"pattern": "x"}, {"pattern": "x", "limit": 10**9})
    assert (len(default), len(raised)) == (101, 2001)
    assert "left out" in raised[-1]


async def test_b15_time_is_capped(grep, tools, monkeypatch):
    make({"a": "x"})
    monkeypatch.setattr(tree, "SEARCH_SECONDS", 0)
    assert "Stopped after 0 s" in (await grep({"pattern": "x"}))[0][-1]
    assert "Stopped after 0 s" in await tools.ok("find", pattern="*")


async def test_b15_a_pattern_that_runs_away_is_stopped(tools, monkeypatch, setenv):
    make({"a": "a" * 100})
    setenv("PATH", "")
    monkeypatch.setattr(tree, "SEARCH_SECONDS", 0.5)
    assert "Stopped after" in await tools.ok("grep", pattern="(a+)+b")


async def test_find_matches_names_and_paths(tools, project):
    make(dict.fromkeys(["a.py", "src/b.py", "src/deep/c.py", "src/deep/d.ts"], ""))
    expected = {
        "*.py": "a.py\nsrc/b.py\nsrc/deep/c.py",
        "src/*.py": "src/b.py",
        "./src/**/*.{py,ts}": "src/b.py\nsrc/deep/c.py\nsrc/deep/d.ts",
        f"{project}/src/*.py": "src/b.py",
        "deep": "src/deep/",
    }
    outcomes = await tools.batch(*(Call("find", {"pattern": glob}) for glob in expected))
    assert [outcome.text for outcome in outcomes] == list(expected.values())
    limited = (await tools.ok("find", pattern="*.py", limit=2)).split("\n")
    assert len(limited) == 3 and "raise limit" in limited[-1]


async def test_find_refuses_what_it_cannot_answer(tools):
    make({"a": ""})
    assert "not a directory" in await tools.error("find", pattern="*", path="a")
    assert "alternatives" in await tools.error("find", pattern="{a,b}" * 40)


async def test_ls_lists_everything_in_one_folder(tools):
    assert await tools.ok("ls") == "(The folder is empty.)"
    make({".gitignore": "*", "B": "", "a/inner": "", "c": ""})
    os.symlink("nowhere", "dangling")
    assert await tools.ok("ls") == ".gitignore\na/\nB\nc\ndangling"
    assert await tools.ok("ls", path="a") == "inner"
    assert (await tools.ok("ls", limit=1)).startswith(".gitignore\n[There may be more")
    assert "not a directory" in await tools.error("ls", path="c")
