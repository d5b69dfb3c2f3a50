"""Pins: what was offered, one line for each thing, as `subject: trait trait`.

A subject's parts are joined by ` > `. It may have several lines, whose traits add up. Every trait
is a promise, but for `required`, which is a demand: it may go, and may not come.
"""

from collections import defaultdict
from pathlib import Path

FOLDER = Path(__file__).with_name("pins")
_REQUIRED = "required"


def gathered(facts):
    """From tuples of a subject and its traits."""
    found = defaultdict(set)
    for subject, *traits in facts:
        found[subject].update(filter(None, traits))
    return dict(found)


def parsed(lines):
    halves = (f"{line} ".partition(": ") for line in lines)
    return gathered((subject, *traits.split()) for subject, _, traits in halves)


def pinned(area):
    path = FOLDER / f"{area}.txt"
    return parsed(path.read_text("utf-8").splitlines() if path.exists() else [])


def breaks(pins, offered):
    """A sentence for each way in which a program that relies on the pins would now fail."""
    for subject, traits in pins.items():
        parent = subject.rpartition(" > ")[0]
        if subject not in offered:
            if parent in offered or parent not in pins:
                yield f"`{subject}` is gone."
        elif lost := traits - offered[subject] - {_REQUIRED}:
            now = " ".join(sorted(offered[subject]))
            yield f"`{subject}` has lost `{' '.join(sorted(lost))}`, and is now `{now}`."
    for subject, traits in offered.items():
        if _REQUIRED in traits and subject not in pins and subject.rpartition(" > ")[0] in pins:
            yield f"`{subject}` is new and required; give it a default."


def unpinned(pins, offered):
    """The lines to add."""
    for subject, traits in sorted(offered.items()):
        if (new := traits - pins.get(subject, set())) or subject not in pins:
            yield " ".join([f"{subject}:", *sorted(new)])


def add(area, offered):
    broken = list(breaks(pins := pinned(area), offered))
    assert not broken, "\n".join(broken)
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / f"{area}.txt").open("a", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in unpinned(pins, offered))
