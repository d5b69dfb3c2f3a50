"""What is neither stored nor shown."""

import os
from pathlib import Path

import pytest

from dexter.extensions.kit.trove.checkout import MAX_FILE_BYTES
from dexter.extensions.kit.trove.index import location
from tests.support.peers import program
from tests.support.repos import commit, write
from tests.support.tool_calls import calling
from tests.support.trove import SHOP, found, put

PRIVATE = {"private/plan.py": "def zebra_plan(): ...\n"}


async def test_ignored_binary_minified_huge_linked_and_key_files_are_left_out(
    server, parsed, project, tmp_path
):
    commit(".", {".gitignore": "out/\n", ".ignore": "*.log\n", "kept.txt": "teapot\n"})
    put(dict.fromkeys(["out/a.py", "a.log", ".env", "deep/site.pem", "a\nb.txt"], "zebra teapot\n"))
    put({"a.bin": "zebra\0\n", "a.js": "zebra();" * 99, "big": "zebra\n" * (MAX_FILE_BYTES // 5)})
    write(tmp_path / "outside/a.txt", "zebra\n")
    Path("link.txt").symlink_to(tmp_path / "outside/a.txt")
    Path("folder").symlink_to(tmp_path / "outside")
    os.mkfifo("pipe.txt")
    Path("latin.txt").write_bytes(b"caf\xe9 teapot\n")
    async with calling(server, permissions="unrestricted") as caller:
        assert sorted(await found(caller, "zebra teapot")) == ["kept.txt", "latin.txt"]
    stored = location(project).read_bytes()
    assert b"teapot" in stored and b"zebra" not in stored
    assert location(project).stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("guard", ["deny", "ask", "sandbox"])
async def test_what_may_not_be_read_is_not_shown_though_another_agent_indexed_it(
    server, settings, parsed, guard
):
    put(SHOP | PRIVATE | {"shop/use.py": "zebra_plan()\n"})
    async with calling(server) as caller:
        assert "private/plan.py" in await found(caller, "zebra_plan")
    if guard == "sandbox":
        program("bwrap")
        settings(sandbox={"hidden": ["private"]})
    else:
        settings(permissions={guard: ["read(private/**)"]})
    write("private/new.py", "zebra = 1\n")
    async with calling(server, sandbox=guard == "sandbox") as caller:
        assert await found(caller, "zebra_plan") == ["shop/use.py"]
        text = await caller.ok("trove_query")
    assert "Cart" in text and "private" not in text and "zebra" not in text
    assert len(parsed) == 1


async def test_a_key_is_masked_before_its_line_is_cut(server, parsed, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-" + "q7Zx" * 12)
    write("notes.txt", f"teapot {'.' * 470}{key}\n\n")
    async with calling(server) as caller:
        text = await caller.ok("trove_query", question="teapot")
    assert "teapot ..." in text and "q7Zx" not in text


async def test_the_agent_folder_is_not_indexed(server, parsed, agent_dir):
    write(agent_dir / "memories/USER.md", "teapot\n")
    write(agent_dir.parent / "own.txt", "teapot\n")
    async with calling(server, cwd=agent_dir.parent, permissions="unrestricted") as caller:
        assert await found(caller, "teapot") == ["own.txt"]


async def test_the_index_is_no_way_around_a_rule(server, settings, parsed, project):
    put(PRIVATE)
    async with calling(server) as caller:
        assert await found(caller, "zebra") == ["private/plan.py"]
    settings(permissions={"deny": ["read(private/**)"]})
    async with calling(server) as caller:
        text = await caller.error("inspect_artifact", path=str(location(project)), view="strings")
    assert "may hold keys" in text
