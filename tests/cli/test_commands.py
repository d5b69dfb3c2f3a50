"""What all commands have in common: help, examples, and how a mistake is reported."""

import argparse

import pytest

from dexter.cli import commands, entry
from dexter.runtime.nesting import VARIABLE, Address
from tests.support.command import dexter
from tests.support.command_lines import invocations, parsers, refusal
from tests.support.requests import user_texts

PARENTS = [name for name in commands.COMMANDS if commands.subcommands(name)]


@pytest.fixture
def run(monkeypatch):
    """A function that gives a command's exit code, stdout and stderr, from this process."""

    class Printed(list):
        print, fd = list.append, 1

        def finish(self):
            assert self

    def run(*words):
        printed, told = Printed(), []
        monkeypatch.setattr(entry, "Stdout", lambda: printed)
        monkeypatch.setattr(entry, "tell", told.append)
        monkeypatch.setattr(entry.gc, "freeze", lambda: None)
        return entry._run(list(words)), "".join(printed), "".join(told)

    return run


@pytest.mark.parametrize("name", ["", *commands.COMMANDS])
def test_help_exits_0_with_examples_that_parse(name, run, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(Address("socket", "token")))  # even an agent may read it
    words = name.split()
    code, text, errors = run(*words, "--help")
    assert (code, errors) == (0, "") and text.startswith(" ".join(["usage: dexter", *words]))
    assert max(map(len, text.splitlines())) <= 100
    examples = list(invocations(text.partition("\nexamples:\n")[2].partition("\n\n")[0]))
    assert any(example[: len(words)] == words for example in examples)
    assert [(example, fault) for example in examples if (fault := refusal(example))] == []
    for word, does in commands.subcommands(name).items():
        assert [word, *does.split()] in [line.split() for line in text.splitlines()]
    flags = [one for one in parsers()[name]._actions if one.help != argparse.SUPPRESS]
    assert [flag.dest for flag in flags if not flag.help] == []


def test_help_is_on_stdout_and_does_nothing_else():
    done = dexter("uninstall", "kit", "-lh")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("usage: dexter remove")


@pytest.mark.parametrize("name", PARENTS)
def test_an_unknown_or_late_subcommand_is_refused_alike(name):
    first, *_, last = commands.subcommands(name)
    said = refusal([name, "frobnicate"])
    assert said.startswith(f"The subcommand is not {first}, ")
    assert said.endswith(f" or {last}; see `dexter {name} --help`.")
    assert refusal([name, "--frobnicate", first]).startswith(f"`{first}` must come right after")


def test_no_command_takes_an_unknown_flag():
    for name in commands.COMMANDS:
        assert refusal([*name.split(), "--frobnicate=1"]).endswith(f"see `dexter {name} --help`.")


def test_a_word_that_may_become_a_command_is_a_scripts_prompt_only_after_a_flag(server):
    server.otherwise = "ok"
    done = dexter("review", stdin="a diff")
    assert (done.returncode, server.requests) == (2, []) and "must follow -p" in done.stderr
    assert dexter("-p", "build", "--", "login").stdout == "ok\n"
    assert user_texts(server.requests[-1]) == ["build", "login"]
    assert all(map(commands.could_be_one, commands.subcommands("")))


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["help"], "write `dexter --help`"),
        (["version"], "write `dexter --version`"),
        (["biuld", "--auto"], "write `dexter build`"),
        (["--max-cost", "2", "build"], "`build` must come first"),
        (["web", "--prot=1"], "Unknown flag --prot (the nearest is --port)"),
    ],
)
def test_a_slip_in_a_terminal_gets_advice_and_starts_no_session(words, advice, run, monkeypatch):
    monkeypatch.setattr(entry.os, "isatty", lambda fd: True)
    code, _, errors = run(*words)
    assert (code, advice in errors) == (2, True)


def test_a_prompts_usual_first_word_is_no_slip():
    usual = ("review", "fix", "test", "explain", "refactor", "write", "plan", "commit", "work")
    assert [word for word in usual if commands.meant_by(word)] == []


def test_a_script_is_warned_of_a_command_that_follows_a_flag(server):
    server.script("ok")
    done = dexter("--max-turns", "2", "build")
    assert (done.stdout, "`build` must come first" in done.stderr) == ("ok\n", True)


@pytest.mark.parametrize(("name", "content"), [("build", "the goal"), ("fanout", "a list")])
def test_text_in_the_place_of_a_file_is_told_where_it_belongs(name, content):
    done = dexter(name, "Count the words")
    assert (done.returncode, f"'Count the words'; write {content} " in done.stderr) == (2, True)
