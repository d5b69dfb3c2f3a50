"""The log as a file, and what is made of its lines."""

import pytest

from dexter.autonomy.terms import Terms
from dexter.autonomy.vortex import log
from dexter.autonomy.vortex.log import Aim, Baseline, Iteration
from dexter.autonomy.vortex.position import Position
from dexter.system.errors import InputError


def baseline(run="a", **aim):
    return Baseline(run=run, aim=Aim(goal="g", eval="e", **aim), terms=Terms(), scores=(1, 1))


def tried(verdict):
    return Iteration(run="a", iteration=1, change="c", verdict=verdict, scores=(2, 2))


def test_the_latest_run_is_read_however_the_file_was_saved_and_nothing_is_rewritten():
    lines, content = [baseline("old"), baseline(), tried("kept")], b""
    for line in lines:
        content = log.extended(content, line)
    saved = b"\xef\xbb\xbf" + content.replace(b"}\n", b',"later":1}\r\n\r\n').rstrip()
    longer = log.extended(saved, last := tried("worse"))
    assert longer.startswith(saved)
    assert log.latest_run(longer) == [*lines[1:], last]


@pytest.mark.parametrize(("old", "new"), [(b"{", b"<<<<"), (b":1,", b":2,"), (b'"a"', b'"../a"')])
def test_a_line_that_cannot_be_read_is_named(old, new):
    line = log.extended(b"", baseline())
    with pytest.raises(InputError, match=r"Line 2 of \.dexter/vortex/log\.jsonl"):
        log.latest_run(line + line.replace(old, new, 1))


@pytest.mark.parametrize(
    ("aim", "verdicts", "status"),
    [
        ({"target": 2}, ["kept"], "reached"),
        ({"target": 1, "minimize": True}, [], "reached"),
        ({"target": 3, "iterations": 1}, ["kept"], "short"),
        ({"iterations": 1}, ["kept"], "improved"),
        ({"iterations": 1}, ["worse"], "short"),
        ({}, ["unchanged", "repeated", "unchanged"], "short"),
        ({}, ["unchanged", "worse", "unchanged"], None),
    ],
)
def test_how_a_run_ends(aim, verdicts, status):
    ending = Position([baseline(**aim), *map(tried, verdicts)]).ending
    assert (ending and ending.status) == status
