import hashlib
import json
import random
import subprocess
import sys

import pytest

from dexter import InputError
from dexter.extensions.memory import store
from dexter.extensions.memory.entries import new_entry
from dexter.extensions.memory.store import Contents, MemoryFile
from tests.support.repos import write

WRITER = """
import sys, pathlib
from dexter.extensions.memory.store import Contents, MemoryFile
file = MemoryFile("memory", pathlib.Path.cwd())
print(flush=True), sys.stdin.read()
for n in range(15):
    file.change(lambda now: Contents((*now.entries, f"{sys.argv[1]}{n}"), now.trusted), "tool")
    assert file.read().trusted
"""


@pytest.fixture
def file(project):
    made = MemoryFile("memory", project)
    made.change(lambda now: Contents(("One.", "Two\nlines, § 2.")), "tool")
    return made


def test_parallel_processes_lose_no_write(project):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name], **pipes) for name in "abcd"]
    for writer in writers:
        writer.stdout.readline()
        writer.stdout.close()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 4
    contents = MemoryFile("memory", project).read()
    assert sorted(contents.entries) == sorted(f"{name}{n}" for name in "abcd" for n in range(15))
    assert contents.trusted


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_a_write_that_is_cut_short_leaves_a_trusted_file(file, monkeypatch, writes):
    before, real, left = file.read(), store.replace_file, iter(range(writes))

    def failing(path, data):
        if next(left, None) is None:
            raise OSError
        real(path, data)

    monkeypatch.setattr(store, "replace_file", failing)
    with pytest.raises(OSError):
        file.change(lambda now: Contents(("New.",)), "tool")
    assert file.read() == (Contents(("New.",)) if writes == 2 else before)


def test_the_record_has_the_hash_and_keeps_unknown_fields(file):
    record = file.path.with_name("MEMORY.provenance.json")
    record.write_text(json.dumps({**json.loads(record.read_text()), "later": 1}))
    file.change(lambda now: Contents(("A.", "B.")), "user")
    fields = json.loads(record.read_text())
    assert file.path.read_text() == "A.\n§\nB.\n"
    assert fields["sha256"] == hashlib.sha256(file.path.read_bytes()).hexdigest()
    assert (fields["origin"], fields["later"], fields["version"]) == ("user", 1, 1)
    record.write_text("{")
    assert file.read() == Contents(("A.", "B."), trusted=False)
    record.write_text('{"version": 2}')
    with pytest.raises(InputError, match="later Dexter"):
        file.read()


def test_saving_it_as_another_editor_does_changes_nothing(file):
    before = file.read()
    text = "\ufeff§\n" + file.path.read_text().replace("\n§\n", "\n\n § \n\n") + "\n"
    file.path.write_bytes(text.replace("\n", "\r\n").encode())
    assert file.read() == before


@pytest.mark.parametrize("name", ["MEMORY.md", "MEMORY.provenance.json", "."])
def test_a_symlink_is_neither_read_nor_written(file, project, name):
    link, elsewhere = file.path.parent / name, project / "planted"
    link.rename(elsewhere)
    link.symlink_to(elsewhere)
    before = file.path.read_bytes()
    for use in (file.read, lambda: file.change(lambda now: Contents(("New.",)), "tool")):
        with pytest.raises(InputError, match="symlink"):
            use()
    assert file.path.read_bytes() == before


def test_a_linked_agent_folder_is_fine(agent_dir, project):
    agent_dir.symlink_to(agent_dir.rename(agent_dir.with_name("dotfiles")))
    file = MemoryFile("user", project)
    file.change(lambda now: Contents(("Terse.",)), "tool")
    assert file.read() == Contents(("Terse.",))


def test_a_huge_file_is_refused(file):
    write(file.path, "x" * (store.MAX_FILE_BYTES + 1))
    with pytest.raises(InputError, match="larger than 1 MB"):
        file.read()


def test_every_entry_that_is_taken_reads_back_the_same(file):
    chance, taken = random.Random(8), []
    for _ in range(600):
        text = "".join(chance.choices([*"§\n\r \ta\xa0\u2028\x85\ufeff", "é"], k=5))
        try:
            taken.append(new_entry(text, file, str))
        except InputError:
            continue
    file.change(lambda now: Contents(tuple(taken)), "tool")
    assert len(taken) > 50 and file.read() == Contents(tuple(taken))
