"""`dexter completion`, with Tab pressed in the real shells."""

import os
import pty
import select
import subprocess
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest

from dexter.cli import completion
from dexter.cli.parsing import Parser
from scripts.peers import ROOT
from tests.support.command import DEXTER, dexter
from tests.support.command_lines import parsers
from tests.support.peers import program
from tests.support.repos import write
from tests.support.waiting import wait_until

_POSIX = """PS1='ready> '; dexter() { printf '%s|' "$@" >>typed; echo >>typed; }; . ./script"""
SHELLS = {
    "bash": (["--norc", "--noprofile"], _POSIX),
    "zsh": (["-f"], f"autoload -U compinit; compinit -u -D; {_POSIX}"),
    "fish": (
        ["--no-config", "--private"],
        "function fish_prompt; echo 'ready> '; end; source script; "
        "function dexter; printf '%s|' $argv >>typed; echo >>typed; end",
    ),
}
COMPLETED = {
    "keepal": "keepalive",
    "keepalive inst": "keepalive|install",
    "keepalive install --sched": "keepalive|install|--scheduler",
    "keepalive install --scheduler lau": "keepalive|install|--scheduler|launchd",
    "timeline promote --squ": "timeline|promote|--squash",
    "timeline jump --squ": "timeline|jump|--squ",
    "--thinking xh": "--thinking|xhigh",
    "--mode=rp": "--mode=rpc",
    "build --auto --permissions unr": "build|--auto|--permissions|unrestricted",
    "login openai --with dev": "login|openai|--with|device",
    "completion zs": "completion|zsh",
    "-p keepal": "-p|keepal",
    "--schema zeb": "--schema|zebra notes.md",
    "-e zeb": "-e|zebra notes.md",
    "build zeb": "build|zebra notes.md",
    "-p @zeb": "-p|@zebra notes.md",
    "build --max-cost zeb": "build|--max-cost|zeb",
    "doctor zeb": "doctor|zeb",
}
AWKWARD = r"""it's $(touch ran) `touch ran` "so" a\b [c]: 5% !! {d}"""


class Shell:
    def __init__(self, fd):
        self.fd, self.screen = fd, ""

    def sees(self, text):
        while select.select([self.fd], [], [], 0)[0]:
            self.screen += os.read(self.fd, 65536).decode(errors="replace")
        return text in self.screen

    def type(self, keys, until):
        self.screen = ""
        os.write(self.fd, keys.encode())
        wait_until(lambda: self.sees(until))

    def completes(self, start):
        """The arguments that `dexter` gets after a Tab and Enter."""
        typed = write("typed", "")
        os.write(self.fd, f"dexter {start}\t\r".encode())
        wait_until(lambda: self.sees("") and typed.read_text().endswith("\n"))
        return typed.read_text().removesuffix("|\n")


@contextmanager
def opened(name, script):
    flags, set_up = SHELLS[name]
    write("script", script)
    write("set-up", set_up)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 200))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shell_path = name if name == "bash" else program(name)
    # The shell opens the terminal by its name, and so gets it as the controlling one.
    argv = ["sh", "-c", 'exec "$@" <>"$0"', os.ttyname(theirs), shell_path, *flags, "-i"]
    env = os.environ | {"TERM": "vt100"}
    with subprocess.Popen(argv, **streams, env=env, start_new_session=True) as process:
        try:
            (shell := Shell(ours)).type("source ./set-up\r", until="ready> ")
            yield shell
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes_commands_flags_choices_and_files(name):
    write("zebra notes.md")
    script = completion.SCRIPTS[name](list(map(completion.described, parsers().values())))
    with opened(name, script) as shell:
        assert {start: shell.completes(start) for start in COMPLETED} == COMPLETED


@pytest.mark.parametrize("name", ["zsh", "fish"])
def test_help_is_shown_as_text(name):
    parser = Parser("dexter", "", "")
    parser.add_argument("--odd", action="store_true", help=AWKWARD.replace("%", "%%"))
    parser.add_argument("--other", action="store_true", help="plain")
    with opened(name, completion.SCRIPTS[name]([completion.described(parser)])) as shell:
        shell.type("dexter --o\t", until=AWKWARD)
    assert not Path("ran").exists()


def test_the_command_prints_the_script_of_a_shell_that_it_knows():
    assert dexter("completion", "zsh").stdout.startswith("#compdef dexter\n")
    done = dexter("completion", "csh")
    assert (done.returncode, "Say bash, zsh or fish" in done.stderr) == (2, True)


@pytest.mark.long
def test_the_lines_in_the_docs_install_it_in_a_new_home():
    section = (ROOT / "docs/command-line.md").read_text().partition("## Completion")[2]
    lines = section.partition("```sh\n")[2].partition("```")[0]
    env = os.environ | {"PATH": f"{Path(DEXTER).parent}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", lines], env=env, check=True)
    asked = {
        "_dexter": [program("zsh"), "-fc", ". ~/.zshrc; echo $_comps[dexter]"],
        "promote": [program("fish"), "-c", "complete -C 'dexter timeline '"],
        "-F _dexter": ["bash", "-c", ". ~/.bashrc; complete -p dexter"],
    }
    for expected, argv in asked.items():
        assert expected in subprocess.check_output(argv, env=env, text=True)
