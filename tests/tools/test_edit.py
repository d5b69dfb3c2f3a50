import json
import os
import subprocess

import pytest

from dexter.testing import Call, Reply
from dexter.tools.disk import MAX_EDITABLE_BYTES
from tests.support.command import start
from tests.support.requests import tool_results, user_texts
from tests.support.tool_calls import edits


@pytest.fixture
def edited(tools, project):
    """A function from a file's content and its edits to the new content."""

    async def edit(before, *texts):
        (project / "a").write_bytes(before if isinstance(before, bytes) else before.encode())
        await tools.ok("edit", **edits("a", *texts))
        after = (project / "a").read_bytes()
        return after if isinstance(before, bytes) else after.decode()

    return edit


@pytest.fixture
def refused(tools, project):
    """A function from a file's content and its edits to the error. The file must not change."""

    async def edit(before, *texts):
        data = before if isinstance(before, bytes) else before.encode()
        (project / "a").write_bytes(data)
        error = await tools.error("edit", **edits("a", *texts))
        assert (project / "a").read_bytes() == data
        return error

    return edit


@pytest.mark.parametrize("rest", [b"caf\xe9", b"\x93q\x94", "中文".encode("gbk")])
async def test_b1_other_encodings_pass_through(edited, rest):
    assert await edited(b"x=1\n# " + rest + b"\n", "x=1", "x=2") == b"x=2\n# " + rest + b"\n"


async def test_b1_a_line_with_foreign_bytes_can_be_an_anchor(edited, refused):
    assert await edited(b"caf\xe9\n", "caf\ufffd", "caf\ufffd\nx") == b"caf\xe9\nx\n"
    assert "not UTF-8" in await refused(b"caf\xe9 1\n", "caf\ufffd 1", "caf\ufffd 2")


async def test_b1_mixing_encodings_is_mentioned(tools, project):
    (project / "a").write_bytes(b"caf\xe9 x")
    assert "written as UTF-8" in await tools.ok("edit", **edits("a", "x", "ü"))


async def test_b2_normalising_only_locates(edited):
    rest = "\u201ckept\u201d \u2014 \ufb01 e\u0301  \n"
    before = f"{rest}a \u2013 \u2018b\u2019 \ufb01 \t\nx = 1\n{rest}"
    after = await edited(before, "a - 'b' fi\nx = 1", "a - 'b' fi\nx = 2")
    assert after == before.replace("1", "2")


async def test_b2_an_exact_match_beats_a_loose_one(edited):
    assert await edited("it\u2019s\nit's\n", "it's", "x") == "it\u2019s\nx\n"


async def test_b2_a_line_that_is_only_added_to_keeps_its_characters(edited):
    assert await edited("it\u2019s\n", "it's", "it's\nnew") == "it\u2019s\nnew\n"


async def test_b2_half_a_ligature_is_no_match(refused):
    assert "not found" in await refused("\ufb01x\n", "ix", "y")


async def test_b2_the_diff_shows_the_real_text(tools, project):
    (project / "a").write_text("one\n\u201ctwo\u201d  \nthree\n")
    outcome = await tools.call("edit", **edits("a", 'one\n"two"\n', "one\n2\n"))
    assert outcome.details["diff"] == "@@ -1,3 +1,3 @@\n one\n-\u201ctwo\u201d  \n+2\n three"
    assert (outcome.details["firstChangedLine"], outcome.text) == (2, "Edited a at line 2.")


async def test_b2_the_diff_of_edits_far_apart_is_that_of_git(tools, project):
    for name in "ab":
        (project / name).write_text("".join(f"{n}.\n" for n in range(9000)))
    texts = ("\n2.\n", "\n2.\nnew\nnew\n", "\n5.\n", "\nfive\n", "\n8000.\n", "\n", "8999.", "end")
    outcome = await tools.call("edit", **edits("a", *texts))
    git = subprocess.run(["git", "diff", "--no-index", "b", "a"], capture_output=True, text=True)
    assert outcome.details["diff"].split("\n") == git.stdout.splitlines()[4:]


async def test_b3_edits_and_commands_of_one_reply_run_in_order(tools, project):
    (project / "a").write_text("one two\n")
    outcomes = await tools.batch(
        Call("edit", edits("a", "one", "1")),
        Call("bash", {"command": "cat a; echo three >> a"}),
        Call("edit", edits("a", "two", "2", "three", "3")),
        Call("read", {"path": "a"}),
    )
    assert [outcome.text for outcome in outcomes[1::2]] == ["1 two\n[exit code 0]", "1 2\n3\n"]


def test_b3_two_agents_editing_one_file_lose_nothing(server, project, where):
    def reply(request):
        if tool_results(request):
            return "Done."
        name = user_texts(request)[0].split()[-1]
        meet = f"touch {name}.here; until [ -e left.here -a -e right.here ]; do sleep 0.01; done"
        changes = [Call("edit", edits(name, f"{name}{n}.", "ok")) for n in range(60)]
        return Reply(calls=[Call("bash", {"command": meet}), *changes])

    server.otherwise = reply
    padding = "-" * 200_000
    (project / "left").write_text("".join(f"left{n}.right{n}." for n in range(60)) + padding)
    (project / "right").symlink_to("left")
    with start(*where, "-p", "Edit left") as one, start(*where, "-p", "Edit right") as other:
        assert [agent.communicate()[0] for agent in (one, other)] == [b"Done.\n"] * 2
    assert (project / "left").read_text().removesuffix(padding) == "ok" * 120


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n"),
        ("a\nb\r\nc\n", "b", "b\nx", "a\nb\r\nx\r\nc\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nx", "a\r\nb\nx\r\n"),
        ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
        ("a\r\nb", "b", "x\ny", "a\r\nx\r\ny"),
        ("a\r\nb", "b\n", "b\nc\n", "a\r\nb\r\nc"),
        ("a\r\nb\r\n", "a\nb", "a", "a\r\n"),
    ],
)
async def test_b7_endings_are_matched_across_and_kept(edited, before, old, new, after):
    assert await edited(before, old, new) == after


async def test_b8_a_bom_is_kept_and_does_not_hide_line_1(edited, refused):
    assert await edited("\ufeffone\n", "one", "1") == "\ufeff1\n"
    assert "is UTF-16" in await refused("one\n".encode("utf-16"), "one", "1")


@pytest.mark.parametrize(
    ("texts", "error"),
    [
        (("same", "x"), "oldText matches at lines 1, 3."),
        (("aa", "x"), "oldText matches at lines 4, 4."),
        (("", "x"), "oldText is empty."),
        (("two", "two"), "oldText at line 2 equals its newText."),
        (("it's", "it\u2019s"), "Not changed: the file already holds the new text."),
        (("two", "2", "missing", "x"), "edits[1].oldText was not found."),
        (("two", "2", "2", "x"), "edits[1].oldText was not found."),
        (("o\nsame", "x", "two", "y"), "edits[1] and edits[0] overlap at line 2;"),
        ((), "edits is empty."),
    ],
)
async def test_b9_a_doubtful_edit_changes_nothing(refused, texts, error):
    assert (await refused("same\ntwo\nsame\naaa\nit\u2019s\n", *texts)).startswith(error)


async def test_b9_text_is_literal_and_edits_refer_to_the_original(edited):
    assert await edited("a.*b", ".*", r"\1 \g<0> $& \n") == r"a\1 \g<0> $& \nb"
    assert await edited("ab", "b", "a", "a", "b") == "ba"


async def test_b10_wrong_indentation_shows_the_nearest_region(refused):
    error = await refused("x\ndef f():\n\treturn 1\n", "def f():\n    return 1", "pass")
    assert error.endswith("2: def·f():\n3: →return·1")


async def test_b10_a_lone_carriage_return_is_made_visible(refused):
    assert (await refused("one\rtwo\r", "one\ntwo", "x")).endswith("1: one␍two")


async def test_b10_a_misremembered_line_is_found_deep_in_a_file(refused):
    text = "".join(f"value_{n} = compute({n})\n" for n in range(9000)) + "total = add(left, 1)\n"
    assert (await refused(text, "total = add(lfet, 1)", "x")).endswith("9001: total·=·add(left,·1)")


async def test_b10_a_loose_match_is_unique_and_keeps_line_breaks(refused):
    assert "lines 1, 3" in await refused("a \nb\na\t\nb\n", "a\nb", "x")
    assert "not found" in await refused("a\n\nb\n", "a\nb", "x")
    assert "not found" in await refused("a\nb\n", "a b", "x")


ONE = {"oldText": "a", "newText": "1"}
TWO = {"oldText": "b", "newText": "2"}


@pytest.mark.parametrize(
    ("given", "after"),
    [
        (ONE, "1b"),
        ({"edits": ONE}, "1b"),
        ({"edits": json.dumps([ONE, TWO])}, "12"),
        ({"edits": [ONE], **TWO}, "12"),
        ({"edits": [ONE], **ONE}, "1b"),
    ],
)
async def test_the_forms_that_models_send_are_accepted(tools, project, given, after):
    (project / "a").write_text("ab")
    await tools.ok("edit", path="a", **given)
    assert (project / "a").read_text() == after


async def test_a_file_past_the_limit_is_refused(tools, project):
    (project / "a").write_text("x")
    os.truncate("a", MAX_EDITABLE_BYTES + 1)
    assert "larger than 32 MB" in await tools.error("edit", **edits("a", "x", "y"))
