import json
import subprocess
import sys

import pytest

import dexter
from dexter import InputError, Task
from dexter.system.documents import MAX_DOCUMENT_BYTES, read_document, update_document

COUNT_UP = """
import sys
from pathlib import Path
from dexter.system.documents import update_document

sys.stdin.read()
for _ in range(40):
    update_document(Path(sys.argv[1]), lambda found: found.update(count=found["count"] + 1))
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "document.json"


@pytest.mark.parametrize(
    ("content", "value"),
    [
        (b" \n", {}),
        (b'\xef\xbb\xbf{"a": 1}\r\n', {"a": 1}),
        (b'// "top\n{"a": [1, ], // why, }\n}', {"a": [1]}),
        (rb'{"url": "http://x,]", "b": "\"//\\", }', {"url": "http://x,]", "b": '"//\\'}),
    ],
)
def test_a_document_may_be_written_as_people_write_it(path, content, value):
    path.write_bytes(content)
    assert read_document(path, dict) == value


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'{\n// note\n"a": 1\n"b": 2}', "not valid JSON .*line 4"),
        (b"[1]", "wrong value"),
        ('{"a": 1}'.encode("utf-16"), "UTF-8"),
        (b" " * (MAX_DOCUMENT_BYTES + 1), "larger than 16 MB"),
    ],
    ids=["syntax", "no object", "UTF-16", "too large"],
)
def test_d13_what_failed_to_parse_is_never_written_over(path, content, complaint):
    path.write_bytes(content)
    with pytest.raises(InputError, match=complaint):
        update_document(path, lambda found: found.update(a=2))
    assert path.read_bytes() == content


@pytest.mark.parametrize("name", ["settings.json", "models.json", "auth.json"])
async def test_d13_a_syntax_error_stops_the_run_and_no_default_takes_its_place(
    server, agent_dir, name
):
    (agent_dir / name).write_text('{"a": oops}')
    with pytest.raises(InputError, match=f"{name} is not valid JSON"):
        await dexter.run(Task("work"))
    assert (agent_dir / name).read_text() == '{"a": oops}' and not server.requests


def test_d13_parallel_updates_all_count_and_a_reader_never_sees_half_a_file(path):
    path.write_text(json.dumps({"count": 0, "unknown": "kept" * 10_000}))
    argv = [sys.executable, "-c", COUNT_UP, path]
    writers = [subprocess.Popen(argv, stdin=subprocess.PIPE) for _ in range(3)]
    for writer in writers:
        writer.stdin.close()
    while any(writer.poll() is None for writer in writers):
        assert len(json.loads(path.read_text())) == 2
    assert read_document(path, dict) == {"count": 120, "unknown": "kept" * 10_000}


def test_an_update_creates_a_private_file_and_later_follows_a_link(path, tmp_path):
    update_document(path, lambda found: found.update(a=1))
    assert path.stat().st_mode & 0o777 == 0o600
    (link := tmp_path / "link.json").symlink_to(path)
    update_document(link, lambda found: found.update(b="é"))
    assert link.is_symlink() and read_document(path, dict) == {"a": 1, "b": "é"}
