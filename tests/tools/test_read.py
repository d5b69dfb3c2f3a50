import base64
import io
import os
import re
import socket
import tracemalloc
import unicodedata

import PIL.Image
import pytest

from dexter.agent.truncation import MAX_RESULT_BYTES
from dexter.testing import Call
from dexter.tools.disk import MAX_EDITABLE_BYTES
from tests.support.requests import tool_results


async def test_the_model_gets_the_text_as_it_is(server, model, project, calling):
    (project / "a.py").write_text("é = 1\n\tx\n")
    async with calling(server, model=model) as tools:
        await tools.ok("read", path="a.py")
    assert tool_results(server.requests[-1]) == ["é = 1\n\tx\n"]


async def test_offset_and_limit_choose_lines(tools, project):
    (project / "a").write_text("1\n2\n3\n4")
    page = await tools.ok("read", path="a", offset=2, limit=2)
    assert page == "2\n3\n[Lines 2-3 of a file of 4 lines. Next: offset=4]"
    assert await tools.ok("read", path="a", offset=4, limit=1) == "4"
    assert "has 4 lines" in await tools.error("read", path="a", offset=5)
    assert "negative" in await tools.error("read", path="a", offset=-1)


async def test_an_empty_file_is_called_empty(tools, project):
    (project / "a").touch()
    assert await tools.ok("read", path="a") == "(The file is empty.)"


async def test_b7_b8_a_bom_and_crlf_are_hidden(tools, project):
    (project / "a").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    assert await tools.ok("read", path="a") == "one\ntwo\n"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
async def test_b8_utf16_is_named_as_the_cause(tools, project, encoding):
    (project / "a").write_bytes("\ufeffone\n".encode(encoding))
    assert "is UTF-16" in await tools.error("read", path="a")


@pytest.mark.parametrize("width", [1, 90], ids=["by lines", "by bytes"])
async def test_b11_following_the_offsets_gives_the_whole_file(tools, project, width):
    text = "".join(f"{n:{width}}\n" for n in range(4100 if width == 1 else 1200))
    (project / "a").write_text(text)
    pages, offset = [], "1"
    while offset:
        answer = await tools.ok("read", path="a", offset=int(offset))
        page, offset = re.fullmatch(r"([^[]*)(?:\[.* offset=(\d+)\])?", answer).groups()
        assert len(page) <= MAX_RESULT_BYTES and page.count("\n") <= 2000
        pages.append(page)
    assert len(pages) == 3 and "".join(pages) == text


async def test_b11_a_long_line_is_cut_between_characters(tools, project):
    (project / "a").write_text("x" + "é" * 2_500_000 + "\nnext\n")
    cut = "x" + "é" * 3999 + "[… 4992003 more bytes on this line]"
    assert await tools.ok("read", path="a") == f"{cut}\nnext\n"


@pytest.mark.parametrize(
    ("rest", "shown"),
    [("", ""), ("\n", "\n"), ("\r\n", "\n"), ("y", "[… 1 more bytes on this line]\n")],
)
async def test_b11_nothing_is_lost_in_silence_at_the_line_limit(tools, project, rest, shown):
    (project / "a").write_bytes(b"x" * 8000 + rest.encode())
    assert await tools.ok("read", path="a") == "x" * 8000 + shown


async def test_b11_a_huge_log_is_streamed(tools, project):
    with (project / "log").open("wb") as file:
        file.write(b"line\n" * 5000)
        file.seek(8 * MAX_EDITABLE_BYTES)
        file.write(b"\nlast\nof all\n")
    tracemalloc.start()
    try:
        page = await tools.ok("read", path="log", offset=5002, limit=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert page == "last\n[Lines 5002-5002 of a file of 268435469 bytes. Next: offset=5003]"
    assert peak < MAX_EDITABLE_BYTES


@pytest.mark.parametrize("tool", ["read", "write", "edit", "grep"])
async def test_b12_only_regular_files_are_opened(tools, project, tool):
    os.mkfifo("fifo")
    (project / "binary").write_bytes(b"\x7fELF\0\0\0\0\0\0")
    rest = {
        "write": {"content": "x"},
        "edit": {"edits": [{"oldText": "ELF", "newText": "x"}]},
        "grep": {"pattern": "ELF"},
    }.get(tool, {})
    kinds = {"fifo": "a FIFO", "socket": "a socket", "binary": "a binary file of 10 bytes"}
    kinds |= {"/dev/null": "a device"} if tool in ("read", "grep") else {}
    kinds |= {".": "a directory"} if tool != "grep" else {}
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        outcomes = await tools.batch(*(Call(tool, {"path": path, **rest}) for path in kinds))
    for outcome, kind in zip(outcomes, kinds.values(), strict=True):
        assert outcome.is_error and kind in outcome.text


@pytest.mark.ssh_in_ci
async def test_b12_images_are_known_by_their_content(tools, project):
    PIL.Image.new("RGB", (3000, 30), "red").save(project / "picture.txt", "PNG")
    (project / "page.png").write_text("<html>404</html>")
    (project / "broken.png").write_bytes((project / "picture.txt").read_bytes()[:60])
    names = ("picture.txt", "page.png", "broken.png")
    picture, page, broken = await tools.batch(*(Call("read", {"path": n}) for n in names))
    assert picture.text == f"An image of {os.path.getsize('picture.txt')} bytes."
    assert picture.images[0].mime_type == "image/png"
    assert PIL.Image.open(io.BytesIO(base64.b64decode(picture.images[0].data))).size == (2000, 20)
    assert (page.text, page.images) == ("<html>404</html>", ())
    assert "damaged" in broken.text and not broken.images


async def test_b12_a_huge_image_is_refused_unread(tools, project):
    (project / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    os.truncate("a.png", 1 << 30)
    assert "an image of 1073741824 bytes" in await tools.error("read", path="a.png")


async def test_b13_only_a_line_feed_ends_a_line(tools, project):
    (project / "a").write_bytes("a\fb\x85c\u2028d\re\nsecond\n".encode())
    assert await tools.ok("read", path="a", offset=2) == "second\n"
    assert await tools.ok("grep", pattern="second") == "a:2:second"
    assert "at line 2" in await tools.ok("edit", path="a", oldText="second", newText="2")


@pytest.mark.parametrize(
    ("real", "given"),
    [
        ("a.txt", "@a.txt"),
        ("../home/a.txt", "~/a.txt"),
        ("../home/a.txt", "@~/a.txt"),
        ("Shot 9.41.07\u202fAM.txt", "Shot 9.41.07 AM.txt"),
        (unicodedata.normalize("NFD", "d\u2019écran.txt"), "d'écran.txt"),
        ("é.txt", unicodedata.normalize("NFD", "é.txt")),
    ],
)
async def test_b14_other_spellings_of_a_path_are_tried(tools, project, real, given):
    (project / real).write_text("found")
    assert await tools.ok("read", path=given) == "found"


async def test_b14_the_literal_path_comes_first(tools, project):
    (project / "@a").write_text("literal")
    (project / "a").write_text("variant")
    assert await tools.ok("read", path="@a") == "literal"


async def test_b14_a_miss_suggests_near_names(tools, project):
    (project / "settings.py").touch()
    (project / "other").touch()
    assert (await tools.error("read", path="setings.py")).endswith("Near names: settings.py")


async def test_an_impossible_path_is_an_error_for_the_model(tools, project):
    (project / "loop").symlink_to("loop")
    (project / "file").touch()
    paths = {"": "empty", "a\0b": "NUL", "x" * 5000: "too long", "loop": "symbolic links"}
    paths |= {"file/below": "Not a directory", "~nobody-at-all/a": "does not exist"}
    outcomes = await tools.batch(*(Call("read", {"path": path}) for path in paths))
    for outcome, cause in zip(outcomes, paths.values(), strict=True):
        assert outcome.is_error and cause in outcome.text
