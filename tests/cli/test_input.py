import io
import subprocess
from pathlib import Path

import PIL.Image
import pytest

from dexter.cli import parsing
from dexter.cli.stdin import MAX_STDIN_BYTES
from tests.support.command import dexter, start
from tests.support.requests import system_prompt, tool_names, user_texts


@pytest.fixture(autouse=True)
def agreeable(server):
    server.otherwise = "ok"


def sent(server):
    return user_texts(server.requests[-1])[-1]


@pytest.mark.parametrize("piped", [b"a\nb\n", b"\xef\xbb\xbfa\r\nb\r\n", b"\na\rb\n\n"])
@pytest.mark.sampled(2)
def test_piped_text_precedes_the_prompt(server, piped):
    assert dexter("-p", "explain", stdin=piped).returncode == 0
    assert sent(server) == "a\nb\n\nexplain"


def test_piped_text_alone_is_the_prompt_and_implies_print_mode(server):
    assert dexter(stdin="hello").stdout == "ok\n"
    assert sent(server) == "hello"


def test_c12_an_open_silent_stdin_is_given_up_on_with_a_warning_unless_a_dash_waits(server):
    with start("-p", "-", "explain", stdin=subprocess.PIPE) as patient:
        with start("-p", "hello", stdin=subprocess.PIPE) as hasty:
            assert (hasty.wait(), hasty.stdout.read()) == (0, b"ok\n")
            assert b"Nothing came on stdin in 3 s" in hasty.stderr.read()
        assert patient.communicate(b"late")[0] == b"ok\n"
    assert sent(server) == "late\n\nexplain"


@pytest.mark.parametrize(
    ("piped", "complaint"),
    [
        (b"", "There is no prompt"),
        (b" \n", "There is no prompt"),
        ("hello".encode("utf-16"), "UTF-16 or binary"),
        (b"x" * (MAX_STDIN_BYTES + 1), "larger than 16 MB"),
        (b"word " * 200_000, "the window of scripted/model holds 128000"),
    ],
    ids=["empty", "blank", "utf-16", "too large", "larger than the window"],
)
@pytest.mark.sampled(2)
def test_unusable_stdin_is_refused_before_anything_is_sent(server, piped, complaint):
    done = dexter("-p", stdin=piped)
    assert (done.returncode, server.requests) == (2, [])
    assert complaint in done.stderr


def test_files_precede_the_prompt(server, project):
    Path("my notes.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    dexter("-p", "@my notes.txt", "explain")
    assert sent(server) == f'<file name="{project}/my notes.txt">\none\ntwo\n</file>\nexplain'


@pytest.mark.parametrize(
    "arguments",
    [
        ["@cache fails, why?"],
        ["- fix this\n- and that"],
        ["--", "--help"],
        ["--", "@x"],
        ["/etc/x"],
    ],
)
@pytest.mark.sampled(2)
def test_a_prompt_may_look_like_a_file_a_flag_or_a_command(server, arguments):
    assert dexter("-p", *arguments).stdout == "ok\n"
    assert sent(server) == arguments[-1]


def test_bytes_that_are_not_utf_8_in_a_prompt_are_replaced(server):
    dexter("-p", "caf\udce9")
    assert sent(server) == "caf\ufffd"


def test_an_image_is_attached_by_its_content(server, agent_dir):
    server.install(agent_dir, input=["text", "image"])
    PIL.Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    Path("shot.dat").write_bytes(picture.getvalue())
    dexter("-p", "@shot.dat", "describe")
    image = server.requests[0].json["messages"][-1]["content"][1]
    assert image["image_url"]["url"].startswith("data:image/png;base64,")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(b"\x89PNG\r\n\x1a\ncut", "it is damaged"), (b"\x7fELF\0\0", "UTF-16 or binary")],
)
def test_a_file_that_cannot_be_sent_is_refused(server, content, complaint):
    Path("f").write_bytes(content)
    done = dexter("-p", "@f", "describe")
    assert (done.returncode, server.requests) == (2, [])
    assert complaint in done.stderr


def test_system_prompt_flags_take_text_or_a_file(server):
    Path("extra.md").write_text("From a file.\n")
    appended = ["--append-system-prompt", "extra.md", "--append-system-prompt", "Inline."]
    dexter("-p", "hi", "--system-prompt", "Be brief.", *appended)
    assert system_prompt(server.requests[0]).startswith("Be brief.\n\nFrom a file.\n\nInline.\n\n")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--tools", "read, grep"], "read grep"),
        (["-t", "-bash,+ls"], "read write edit ls tool_search use_tool subagent"),
        (["-xt", "write,edit"], "read bash tool_search use_tool subagent"),
        (["-nt"], ""),
        (["-ne"], "read write edit bash"),
        (["-ne", "-e", "builtin:tool-search"], "read write edit bash tool_search use_tool"),
    ],
)
@pytest.mark.sampled(2)
def test_tool_flags(server, flags, expected):
    dexter("-p", "hi", *flags)
    assert tool_names(server.requests[0]) == expected.split()


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        (parsing.duration, "90", 90),
        (parsing.duration, "1.5M", 90),
        (parsing.duration, "1h 30m", 5400),
        (parsing.count, "1,500,000", 1_500_000),
        (parsing.count, "1.5M", 1_500_000),
        (parsing.count, "200k", 200_000),
        (parsing.dollars, "$.50", 0.5),
    ],
)
def test_amounts_as_people_write_them(read, text, value):
    assert read(text) == value
