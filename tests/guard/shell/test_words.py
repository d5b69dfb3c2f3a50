"""Words are read as bash reads them, and no input makes the reading fail."""

import random
import re
import subprocess

import pytest

from dexter.guard.effects import Runs
from dexter.guard.shell import effects_of
from tests.guard.shell.test_tables import table

VARIABLES = """a=one; b='two  words'; e=; p=dir/name.tar.gz; list=(x "y z")\n"""
PIECES = (
    *("a", "b.c", "[x]", "x#y", *"/-=,:%+@é日1*?"),
    *(r"\ ", r"\"", r"\'", r"\\", r"\$", r"\;", r"\n", r"\*", "\\\n", "\\`", "\r"),
    *("''", '""', "'a b'", r"'\'", "'\"'", "'$a'", "'\n'", "'#'", "';|&'", '"a b"', '"\'"'),
    *(r'"\""', r'"\\"', r'"\$a"', r'"\n"', '"a\\\nb"', '"{a,b}"', '"~"', '"a$"', '$"a"'),
    *(r"$'\t'", r"$'\x41\101'", r"$'\''", r"$'\u00e9'", r"$'\q'", r"$'a\0b'"),
    *("${a}", "${b}", "${e}", "$a/", "$b.", '"$a"', '"$b"', '"$e"', '"${list[@]}"', "${list[1]}"),
    *("${e:-d}", "${a:+set}", "${p%.*}", "${p%%.*}", "${p#*/}", "${p/a/b}", '"${e:-a b}"'),
    *("{a,b}", "{,x}", "{a,{b,c}}", "{1..3}", "{08..10}", "{c..a}", "{a}", "{'a,b',c}"),
    *("$(printf %s x)", "\"$(printf %s 'a b')\"", "$(printf %s 'a b')", "`printf %s x`"),
)
SYNTAX = (
    *";&|(){}<>`'\"\\#!=-~*",
    *("&&", "||", ">>", "<<E", "<<<", "2>&1", "$(", "${", "$((", "))", "[[", "]]", "--"),
    *("$TOKEN", '"$TOKEN"', "${TOKEN%e}", "x=$TOKEN", "$x", "$(echo $TOKEN)", "${x:-$TOKEN}"),
    *("\n", "\nE\n", "\0", "\ud800", "if ", " then ", " fi", "for x in ", " do ", " done", "f()"),
)


@pytest.mark.parametrize("seed", range(3))
def test_words_are_those_that_bash_passes(seed, project):
    rng = random.Random(seed)

    def word():
        return "".join(rng.choices(PIECES, k=rng.randint(1, 3)))

    lines = [f"printf '%s\\0' first {word()} {word()} last" for _ in range(400)]
    script = VARIABLES + "\nprintf '\\1'\n".join(lines)
    # Without globbing, which leaves words as the rules see them.
    ran = subprocess.run(["bash", "-f"], input=script.encode(), capture_output=True, check=True)
    unread = []
    for line, output in zip(lines, ran.stdout.decode().split("\1"), strict=True):
        last = effects_of(VARIABLES + line, project, {})[-1]
        if last.opaque:
            unread.append(line)
        else:
            assert list(last.words[2:]) == output.split("\0")[:-1], line
    assert len(unread) <= 0.02 * len(lines), unread


@pytest.mark.parametrize("seed", range(3))
def test_damaged_commands_never_raise_or_show_the_environment(seed, project):
    rng = random.Random(seed)
    commands = table("auto_mode.txt", "ordinary") + table("auto_mode.txt", "dangerous")
    commands = [command for command in commands if " / " not in command]  # keeps globs off `/`
    env = {"HOME": str(project / "s3cret"), "TOKEN": "s3cret-value"}
    for _ in range(2500):
        words = rng.choice(commands).split(" ")
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(words) + 1)
            new = rng.choice((SYNTAX, PIECES, rng.choice(commands).split(" "), [""]))
            words[at : at + rng.choice((0, 1, 1, 9))] = [rng.choice(new)]
        for effect in effects_of(" ".join(words), project, env):
            if isinstance(effect, Runs):
                assert "s3cret" not in repr(effect)
                assert not re.search("[\ud800-\udbff]", " ".join(effect.words))
                assert effect.risk or not effect.opaque
            else:
                assert effect.path.is_absolute()
                assert b"\0" not in bytes(effect.path)


@pytest.mark.parametrize(
    "source",
    [
        "echo " + "a" * 300_000,
        "echo " + "$(" * 500 + "a" + ")" * 500,
        "( " * 3000 + " a; " + ") " * 3000,
        "echo " + "{a,b}" * 40,
        "a=aa; " + "a=$a$a; " * 60,
        "a=(a); " + 'a=("${a[@]}" "${a[@]}"); ' * 60,
        "for a in {1..30}; do " * 6 + "b" + "; done" * 6,
        "f() { f; f; }; f",
        "env " * 5000 + "a",
        "a|" * 90_000,
        "echo " + "{1..1}" * 30_000,
        "".join(f"ln -s a b{n}; " for n in range(5000)),
    ],
    ids=lambda source: source[:12],
)
def test_a_script_past_a_limit_is_opaque(source, project):
    last = effects_of(source, project, {})[-1]
    assert last.opaque
    assert last.risk.startswith(("is too long", "is nested too deeply"))


@pytest.mark.parametrize("source", ["a=(" * 60_000, "${" * 90_000, "rm " + "[" * 190_000], ids=len)
def test_a_long_broken_script_is_opaque(source, project):
    assert effects_of(source, project, {})[-1].opaque
