import errno
import os
import resource
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from dexter import InputError
from dexter.system.documents import read_document
from dexter.system.files import read_user_text, replace_file

NOBODY = 65534


@contextmanager
def room_for(size):
    """Writes fail past `size` bytes of a file, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("names", [["a"], ["a", "link"]], ids=["swapped", "in place"])
def test_b4_a_full_disk_leaves_the_old_content_and_no_litter(project, names):
    (project / "a").write_text("old")
    for name in names[1:]:
        os.link("a", name)
    with pytest.raises(OSError) as failure, room_for(1 << 20):
        replace_file(project / "a", b"x" * (2 << 20))
    assert failure.value.errno == errno.EFBIG
    assert (project / "a").read_text() == "old" and sorted(os.listdir()) == names


def test_b4_the_new_content_is_on_disk_before_it_takes_the_name(project, monkeypatch):
    (project / "a").write_text("old")
    at_sync = []

    def fsync(fd):
        at_sync.append(sorted(path.read_text() for path in project.iterdir()))

    monkeypatch.setattr(os, "fsync", fsync)
    replace_file(project / "a", b"new")
    assert at_sync == [["new", "old"]] and (project / "a").read_text() == "new"


@pytest.mark.parametrize("data", [b"", b"1", b"longer than before"])
def test_b5_a_file_with_hard_links_can_shrink_and_grow(project, data):
    (project / "a").write_text("before")
    os.link("a", "b")
    replace_file(project / "a", data)
    assert (project / "b").read_bytes() == data


def test_b5_a_dangling_symlink_gets_its_target(project):
    (project / "a").symlink_to("sub/target")
    replace_file(project / "a", b"new")
    assert (project / "a").is_symlink() and (project / "sub/target").read_text() == "new"


@pytest.fixture
def shared_folder():
    """A folder that any user can reach, which pytest's own are not."""
    folder = Path(tempfile.mkdtemp(dir="/tmp")).resolve()
    yield folder
    folder.chmod(0o700)
    shutil.rmtree(folder)


@contextmanager
def as_ordinary_user():
    me = os.geteuid()
    os.seteuid(me or NOBODY)
    try:
        yield
    finally:
        os.seteuid(me)


@pytest.mark.parametrize("folder_mode", [0o777, 0o555], ids=["open folder", "closed folder"])
def test_b5_a_file_that_may_be_written_is_and_keeps_its_owner(shared_folder, folder_mode):
    (path := shared_folder / "a").write_text("old")
    path.chmod(0o666)
    shared_folder.chmod(folder_mode)
    with as_ordinary_user():
        replace_file(path, b"new")
    assert (path.read_text(), path.stat().st_uid) == ("new", os.geteuid())
    assert os.listdir(shared_folder) == ["a"]


def test_a_failure_names_the_file_and_not_its_temporary(shared_folder):
    shared_folder.chmod(0o555)
    with pytest.raises(PermissionError) as failure, as_ordinary_user():
        replace_file(shared_folder / "a", b"new")
    assert failure.value.filename == str(shared_folder / "a")


def test_a_document_in_a_closed_folder_is_not_taken_for_missing(shared_folder):
    (path := shared_folder / "settings.json").write_text("{}")
    assert read_document(shared_folder / "gone", dict) == read_document(path / "below", dict) == {}
    shared_folder.chmod(0)
    with pytest.raises(InputError, match="Permission denied"), as_ordinary_user():
        read_document(path, dict)


def test_user_text_is_read_as_people_save_it(project):
    (project / "a").write_bytes(b"\xef\xbb\xbfa\r\nb\rcaf\xe9")
    assert read_user_text(project / "a", 100) == "a\nb\ncaf\ufffd"


@pytest.mark.parametrize(
    ("data", "cause"),
    [(None, "No such file"), ("a".encode("utf-16"), "UTF-16"), (b"x" * 101, "larger than")],
)
def test_unusable_user_text_names_the_cause(project, data, cause):
    if data:
        (project / "a").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_user_text(project / "a", 100)
