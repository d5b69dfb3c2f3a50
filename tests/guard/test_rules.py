import random
from pathlib import Path

import pytest

from dexter.guard.effects import Runs
from dexter.guard.places import Places
from dexter.guard.rules import Rules, parse_rule, rule_for, rule_for_command


def rules(*texts, forbidding=False):
    return Rules(texts, Places(Path.cwd()), forbidding=forbidding)


@pytest.mark.parametrize(
    ("rule", "command", "matches"),
    [
        ("bash(git push *)", "git push origin main", True),
        ("bash(git push *)", "git push", True),
        ("bash(git push *)", "git pushy", False),
        ("bash(git push)", "git push --force", False),
        (" Bash ( git push * ) ", "git push x", True),
        ("bash(* --force*)", "git push --force-with-lease", True),
        (r"bash(rm \*)", "rm a", False),
        (r"bash(rm \*)", "rm *", True),
        ("bash([ -f ? ])", "[ -f ? ]", True),
        ("bash(a?)", "ab", False),
        ("bash(git  push\xa0*)", "git push x", True),
    ],
)
def test_commands(rule, command, matches):
    assert bool(rules(rule).for_command(Runs(tuple(command.split())))) is matches


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("*.lock", "a/b/uv.lock", True),
        ("*.lock", "../uv.lock", False),
        ("docs", "a/docs/x.md", True),
        ("docs/", "docs/x.md", True),
        ("./docs", "a/docs/x.md", False),
        ("docs/*.md", "docs/a/x.md", False),
        ("docs/**/*.md", "docs/x.md", True),
        ("docs/**", "docs2/x", False),
        ("**", "a/b", True),
        ("**", "../project2/a", False),
        ("~/notes", "../home/notes/a", True),
        ("../other", "../other/a", True),
        ("/", "../other/a", True),
        ("~$*.docx", "docs/~$a.docx", True),
    ],
)
def test_h7_paths_match_by_whole_names(project, pattern, path, matches):
    found = rules(f"write({pattern})").matching("write", str((project / path).resolve()))
    assert bool(found) is matches


def test_a_ban_ignores_letter_case_and_a_permission_does_not(project):
    name = str(project / "SECRETS/a")
    assert rules("read(secrets)", forbidding=True).matching("read", name)
    assert not rules("read(secrets)").matching("read", name)


@pytest.mark.parametrize(
    ("rule", "command"),
    [
        ("Bash(git push:*)", "git push origin"),
        ("bash(./scripts/deploy.sh *)", "deploy.sh"),
        ('bash(git commit -m "wip*")', "git commit -m wip"),
    ],
)
def test_a_ban_holds_as_people_write_it(rule, command):
    run = Runs(tuple(command.split()))
    assert rules(rule, forbidding=True).for_command(run)
    assert not rules(rule, "bash(./scripts/*)", forbidding=True).for_command(Runs(("ls",)))
    assert not rules(rule).for_command(run)


def test_a_link_in_the_project_carries_a_ban_but_no_permission(project, tmp_path):
    (project / "out").symlink_to(tmp_path / "home")
    name = str(tmp_path / "home" / "a")
    assert rules("write(out/**)", forbidding=True).matching("write", name)
    assert not rules("write(out/**)").matching("write", name)


@pytest.mark.parametrize("text", ["", "git push", "bash()", "bash(x", "grep(x)", "read( )"])
def test_a_malformed_rule_is_named(text):
    with pytest.raises(ValueError, match="is not a permission rule"):
        parse_rule(text)


def test_an_offered_rule_matches_its_own_case_and_no_other(project):
    chance = random.Random(4)
    for _ in range(500):
        word = "a" + "".join(chance.choices("ab *?[]()\\.$\n", k=chance.randrange(8))) + "z"
        other = word.replace("*", "q").replace("?", "q") if {"*", "?"} & set(word) else word + "q"
        offered = rules(rule_for_command(Runs(("run", word))), rule_for("read", f"./{word}"))
        assert offered.for_command(Runs(("run", word))), word
        assert offered.matching("read", f"{project}/{word}"), word
        assert not offered.for_command(Runs(("run", other))), word
        assert not offered.matching("read", f"{project}/{other}"), word
