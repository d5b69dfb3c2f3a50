"""The JSON files in which worktrees and loops keep their state."""

import json
import os
from pathlib import Path
from typing import Literal

import pytest
from msgspec import Struct

from dexter.system import stored
from dexter.system.errors import InputError
from tests.support.repos import write


class Note(Struct, kw_only=True):
    version: Literal[1] = 1
    name: str


def test_a_rewrite_keeps_unknown_fields_and_names_that_are_not_utf8():
    path = write("note.json", '{"version": 1, "name": "old", "later": [1]}')
    stored.write(path, note := Note(name=os.fsdecode(b"caf\xe9")))
    assert stored.read(path, Note) == note
    assert json.loads(path.read_text())["later"] == [1]


def test_a_later_version_is_neither_read_nor_overwritten():
    path = write("note.json", text := '{"version": 2}')
    with pytest.raises(InputError, match="from a later Dexter"):
        stored.read(path, Note)
    with pytest.raises(InputError, match="from a later Dexter"):
        stored.write(path, Note(name="new"))
    assert path.read_text() == text


@pytest.mark.parametrize("content", [b"", b"\xff", b"[]", b'{"name": 1}', b"[" * 100_000], ids=len)
def test_a_damaged_file_is_named_and_can_be_replaced(content):
    (path := Path("note.json")).write_bytes(content)
    with pytest.raises(InputError, match=r"note\.json is damaged"):
        stored.read(path, Note)
    stored.write(path, Note(name="new"))
    assert stored.read(path, Note).name == "new"
