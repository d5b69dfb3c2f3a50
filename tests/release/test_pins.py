"""A program that was written against a release keeps working."""

import pytest

from tests.release import pinning
from tests.release.offered import AREAS, offered


@pytest.mark.parametrize("area", AREAS)
def test_all_that_is_pinned_is_still_offered(area, server):
    if broken := list(pinning.breaks(pinning.pinned(area), offered(area, server))):
        advice = "Programs rely on these. Restore them, and leave the pins as they are:"
        pytest.fail("\n".join([advice, *broken]), pytrace=False)


@pytest.mark.parametrize("area", AREAS)
def test_all_that_is_offered_is_pinned(area, server):
    if new := list(pinning.unpinned(pinning.pinned(area), offered(area, server))):
        advice = "If these are to be promised for good, run `make pins`; if not, make them private:"
        pytest.fail("\n".join([advice, *new]), pytrace=False)


def test_every_file_of_pins_is_checked():
    assert {path.stem for path in pinning.FOLDER.iterdir()} == set(AREAS)


PINS = ["f: sync", "f > a: position=0 required", "f > b: choice=x optional"]


@pytest.mark.parametrize(
    ("now", "said"),
    [
        ([], "`f` is gone."),
        (PINS[:2], "`f > b` is gone."),
        (["f: async", *PINS[1:]], "`f` has lost `sync`, and is now `async`."),
        ([*PINS[:2], "f > b: choice=x required"], "`f > b` has lost `optional`"),
        ([*PINS, "f > c: required"], "`f > c` is new and required"),
    ],
)
def test_a_break_is_named_once_and_cannot_be_pinned(now, said, tmp_path, monkeypatch):
    monkeypatch.setattr(pinning, "FOLDER", tmp_path)
    pinning.add("area", pins := pinning.parsed(PINS))
    (sentence,) = pinning.breaks(pins, pinning.parsed(now))
    assert sentence.startswith(said)
    with pytest.raises(AssertionError):
        pinning.add("area", pinning.parsed(now))
    assert pinning.pinned("area") == pins


def test_what_is_compatible_is_added_below_the_lines_that_are_there(tmp_path, monkeypatch):
    monkeypatch.setattr(pinning, "FOLDER", tmp_path)
    pinning.add("area", pinning.parsed(PINS))
    now = ["f: sync", "f > a: position=0 optional", PINS[2], "f > b: choice=y"]
    for _ in range(2):
        pinning.add("area", pinning.parsed([*now, "g:", "g > a: required"]))
    added = ["f > a: optional", "f > b: choice=y", "g:", "g > a: required"]
    assert (tmp_path / "area.txt").read_text().splitlines() == [*PINS, *added]
