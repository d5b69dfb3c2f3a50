import os
import stat

import pytest

from dexter.testing import Call
from tests.support.tool_calls import calling, edits

CHANGES = [("write", {"path": "a", "content": "new\n"}), ("edit", edits("a", "old", "new"))]
each_change = pytest.mark.parametrize(("tool", "arguments"), CHANGES, ids=["write", "edit"])


async def test_missing_folders_are_made(tools, project):
    assert await tools.ok("write", path="a/b/c", content="é") == "Wrote 2 bytes to a/b/c."
    assert (project / "a/b/c").read_text() == "é"
    assert os.listdir("a/b") == ["c"]


async def test_a_folder_is_not_made_a_file(tools):
    assert "names a folder" in await tools.error("write", path="new/", content="")
    assert os.listdir() == []


async def test_b14_a_new_file_in_an_at_folder_is_not_taken_for_its_namesake(tools, project):
    await tools.ok("write", path="types/a.ts", content="one")
    await tools.ok("write", path="@types/a.ts", content="two")
    assert [(project / n / "a.ts").read_text() for n in ("types", "@types")] == ["one", "two"]


@each_change
async def test_b5_a_symlink_and_the_mode_survive(tools, project, tool, arguments):
    (project / "real").write_text("old\n")
    (project / "real").chmod(0o751)
    (project / "a").symlink_to("real")
    await tools.ok("read", path="real")
    await tools.ok(tool, **arguments)
    assert (project / "a").is_symlink() and (project / "real").read_text() == "new\n"
    assert stat.S_IMODE(os.stat("real").st_mode) == 0o751


@each_change
async def test_b5_hard_links_stay_one_file(tools, project, tool, arguments):
    (project / "a").write_text("old\n")
    os.link("a", "b")
    await tools.ok("read", path="a")
    await tools.ok(tool, **arguments)
    assert (project / "b").read_text() == "new\n"


@each_change
async def test_b5_a_read_only_file_is_respected(tools, project, tool, arguments):
    (project / "a").write_text("old\n")
    (project / "a").chmod(0o444)
    await tools.ok("read", path="a")
    assert "read-only" in await tools.error(tool, **arguments)
    assert (project / "a").read_text() == "old\n"


async def test_b5_a_new_file_follows_the_umask(tools, machine):
    before = await machine.change(os.umask, 0o027)
    try:
        await tools.ok("write", path="a", content="")
    finally:
        await machine.change(os.umask, before)
    assert stat.S_IMODE(os.stat("a").st_mode) == 0o640


async def test_b6_a_file_that_was_never_read_is_not_replaced(tools, project):
    (project / "a").write_text("mine")
    assert "you have not read it" in await tools.error("write", path="a", content="x")
    await tools.error("read", path="a", offset=9)
    assert "you have not read it" in await tools.error("write", path="a", content="x")
    assert (project / "a").read_text() == "mine"


async def test_b6_content_counts_and_not_the_time_of_change(tools, project):
    (project / "a").write_text("one")
    await tools.ok("read", path="a")
    times = os.stat("a")
    (project / "a").write_text("two")
    os.utime("a", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "changed since you read it" in await tools.error("write", path="a", content="x")
    (project / "a").write_text("one")
    await tools.ok("write", path="a", content="x")


@pytest.mark.ssh_in_ci
async def test_b6_an_edit_may_proceed_but_does_not_count_as_a_read(tools, project):
    (project / "a").write_text("one\n")
    await tools.ok("read", path="a")
    (project / "a").write_text("one\nby the user\n")
    await tools.ok("edit", **edits("a", "one", "1"))
    assert "changed since" in await tools.error("write", path="a", content="x")
    assert (project / "a").read_text() == "1\nby the user\n"


async def test_b6_the_models_own_changes_need_no_new_read(tools):
    write = Call("write", {"path": "a", "content": "one"})
    outcomes = await tools.batch(write, Call("edit", edits("a", "one", "two")), write)
    assert not any(outcome.is_error for outcome in outcomes)


async def test_b6_what_was_read_survives_a_resume(server, project, calling):
    for name in "ab":
        (project / name).write_text("old")
    async with calling(server) as tools:
        await tools.batch(*(Call("read", {"path": name}) for name in "ab"))
    (project / "b").write_text("by the user")
    async with calling(server, continue_latest=True) as tools:
        await tools.ok("write", path="a", content="new")
        assert "changed since" in await tools.error("write", path="b", content="new")


async def test_a_file_is_replaced_only_once_its_pages_add_up(tools, project):
    (project / "a").write_text("1\n2\n3\n4\n")
    for offset, limit, unseen in [(4, 9, 1), (1, 2, 3), (1, 1, 3)]:
        await tools.ok("read", path="a", offset=offset, limit=limit)
        assert f"from line {unseen}." in await tools.error("write", path="a", content="x")
    await tools.ok("read", path="a", offset=3, limit=1)
    await tools.ok("read", path="a", limit=1)
    await tools.ok("write", path="a", content="x")


async def test_a_page_that_was_cut_short_is_not_the_whole_file(tools, project):
    (project / "a").write_text("line\n" * 2001)
    await tools.ok("read", path="a")
    assert "from line 2001." in await tools.error("write", path="a", content="x")


async def test_a_line_that_was_cut_is_not_read(tools, project):
    (project / "a").write_text(f"1\n{'x' * 9000}\n3\n")
    await tools.ok("read", path="a")
    assert "from line 2." in await tools.error("write", path="a", content="x")


async def test_an_edit_within_what_was_read_moves_the_first_unread_line(tools, project):
    (project / "a").write_text("1\n2\n3\n4\n")
    await tools.ok("read", path="a", limit=3)
    await tools.ok("edit", **edits("a", "1", "one\nmore"))
    assert "from line 5." in await tools.error("write", path="a", content="x")


async def test_pages_of_two_versions_do_not_add_up(tools, project):
    (project / "a").write_text("1\n2\n")
    await tools.ok("read", path="a", limit=1)
    (project / "a").write_text("mine\n2\n")
    await tools.ok("read", path="a", offset=2)
    assert "from line 1." in await tools.error("write", path="a", content="x")


async def test_neither_an_edit_nor_a_resume_makes_a_part_whole(server, project, calling):
    (project / "a").write_text("1\n2\n3\n4\n")
    async with calling(server) as tools:
        await tools.ok("read", path="a", limit=3)
        await tools.ok("edit", **edits("a", "2\n3\n", ""))
    async with calling(server, continue_latest=True) as tools:
        assert "from line 2." in await tools.error("write", path="a", content="x")


@pytest.mark.parametrize(
    "between",
    [
        [],
        [Call("edit", edits("a", "mine", "ours"))],
        [Call("use_tool", {"name": "read", "arguments": {"path": "a"}})],
    ],
)
async def test_a_read_does_not_count_for_a_write_of_the_same_reply(tools, project, between):
    (project / "a").write_text("mine")
    read, write = Call("read", {"path": "a"}), Call("write", {"path": "a", "content": "x"})
    assert "this same reply" in (await tools.batch(read, *between, write))[-1].text
    assert (project / "a").read_text() != "x"
    assert not (await tools.batch(read, write))[-1].is_error


async def test_b7_b8_the_bom_and_line_endings_are_kept(tools, project):
    (project / "a").write_bytes(b"\xef\xbb\xbfone\r\n")
    await tools.ok("read", path="a")
    await tools.ok("write", path="a", content="1\n2")
    assert (project / "a").read_bytes() == b"\xef\xbb\xbf1\r\n2"


async def test_b1_bytes_that_read_could_not_show_are_not_overwritten(tools, project):
    (project / "a").write_bytes(b"caf\xe9\n")
    text = await tools.ok("read", path="a")
    assert "not UTF-8" in await tools.error("write", path="a", content=text + "more\n")
    assert (project / "a").read_bytes() == b"caf\xe9\n"


async def test_b4_half_a_surrogate_pair_does_not_empty_the_file(tools, project):
    await tools.ok("write", path="a", content="old")
    await tools.batch(Call("write", r'{"path": "a", "content": "x\ud83d"}'))
    assert (project / "a").read_text() == "x\ufffd"


async def test_an_error_names_a_local_file_from_the_working_folder(server, project):
    (project / "a").write_text("old")
    async with calling(server) as tools:
        said = await tools.error("write", path=str(project / "a"), content="x")
        assert said.startswith("Not written: a exists")
        assert (await tools.error("read", path=".")).startswith(". is not a regular file")
        assert (await tools.error("read", path=f"{project}2/a")).startswith(f"{project}2/a does")
