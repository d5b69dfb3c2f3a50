"""The walk of another machine gives what rignore gives here."""

import random
from pathlib import Path

import pytest

from dexter.tools import ignoring, tree

NAMES = ("a", "b", "ab", "a.log", ".hid", "x y", "#c")
GLOBS = (*NAMES, "*", "**", "*.log", "a*", "?", "[ab]", "[!a]", "[a-c]b", r"\#c", "a**")


def rules(rng):
    def line():
        glob = "/".join(rng.choices(GLOBS, k=rng.choice([1, 1, 2, 3])))
        return rng.choice(["", "", "!", "/", "!/"]) + glob + rng.choice(["", "", "/", " ", "\r"])

    return "\n".join(line() for _ in range(rng.randint(1, 3)))


def grow(rng, folder, depth):
    folder.mkdir()
    if rng.random() < 0.3:
        (folder / ".git/info").mkdir(parents=True)
        (folder / ".git/info/exclude").write_text(rules(rng))
    for name in (".gitignore", ".ignore"):
        if rng.random() < 0.4:
            (folder / name).write_text(rules(rng))
    for name in rng.sample(NAMES, 4):
        if depth and rng.random() < 0.5:
            grow(rng, folder / name, depth - 1)
        else:
            (folder / name).touch()


@pytest.mark.parametrize("seed", range(200))
@pytest.mark.sampled(5)
def test_both_walks_agree(project, seed):
    rng, top = random.Random(seed), project / "top"
    grow(rng, top, 3)
    (top / ".git").mkdir(exist_ok=True)
    assert set(ignoring.walk(top)) == set(tree.walk(top))


def test_the_users_own_ignore_file_counts(project):
    (Path.home() / ".gitconfig").write_text("[core]\n\texcludesFile = ~/mine\n")
    (Path.home() / "mine").write_text("*.log\n")
    for name in ("a", "a.log"):
        (project / name).touch()
    assert list(ignoring.walk(project)) == list(tree.walk(project)) == [project / "a"]
