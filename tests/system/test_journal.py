from contextlib import closing
from pathlib import Path

import pytest

from dexter import DexterError
from dexter.system.journal import Journal, read_lines


def test_d6_a_line_that_another_writer_tore_is_ended_first(tmp_path):
    path = tmp_path / "new" / "journal"
    with closing(Journal(path)) as journal:
        journal.append(1, 2)
        with path.open("ab") as other:
            other.write(b'{"torn')
        journal.append("a\nb", durable=True)
    assert path.read_bytes() == b'1\n2\n{"torn\n"a\\nb"\n'


def test_d6_lines_end_at_line_feeds_and_nuls_alone(tmp_path):
    path = tmp_path / "journal"
    path.write_bytes('\ufeff1\r\n\n"a\u2028\rb"\n\0\0\n2\0\0\x003'.encode())
    assert list(read_lines(path)) == [b"1", '"a\u2028\rb"'.encode(), b"2", b"3"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_a_full_disk_is_one_sentence():
    with closing(Journal(Path("/dev/full"))) as journal, pytest.raises(DexterError, match="space"):
        journal.append(1)


def test_a_closed_journal_does_not_write_to_the_file_that_got_its_descriptor(tmp_path):
    stale = Journal(tmp_path / "stale")
    stale.close()
    with closing(Journal(tmp_path / "other")) as other, pytest.raises(DexterError):
        stale.append(1)
    assert other.path.read_bytes() == b""
