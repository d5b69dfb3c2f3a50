"""`dexter completion`: a script for a shell, made from the commands' parsers.

Each script finds the command from the first two words, and then offers the values of the flag
before the cursor, or the command's flags, or what else the command takes.
"""

import argparse
import re
import shlex
from collections.abc import Iterable, Iterator

from msgspec import Struct

from dexter.cli import commands
from dexter.cli.parsing import Parser, either, subparser
from dexter.frontends.stdio import Stdout

_ABOUT = """Load it from ~/.bashrc, or from ~/.zshrc after `compinit`. Fish finds it by itself.
Write it again after an upgrade. Flags of extensions are not completed."""
_EXAMPLES = (
    "bash > ~/.dexter.bash && echo '. ~/.dexter.bash' >> ~/.bashrc",
    "zsh > ~/.dexter.zsh && echo '. ~/.dexter.zsh' >> ~/.zshrc",
    "fish > ~/.config/fish/completions/dexter.fish",
)
_PATH = re.compile(r"(?<!:)\b(FILE|PATH|DIR|GLOB)\b")
"""In the name of a flag's value. HOST:PATH is on another machine."""


class Flag(Struct, frozen=True):
    names: list[str]
    help: str
    takes_value: bool
    choices: list[str]
    files: bool


class Command(Struct, frozen=True):
    name: str
    """With its `dexter`."""
    flags: list[Flag]
    first_words: dict[str, str]
    """What can come right after the name, and its help."""
    files: bool


def build_parser() -> Parser:
    parser = subparser("completion", "|".join(SCRIPTS), *_EXAMPLES, more=_ABOUT)
    parser.takes("at most one", "shell", choices=SCRIPTS)
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    if (shell := (parser := build_parser()).read(arguments).word) not in SCRIPTS:
        parser.error(f"say {either(SCRIPTS)}")
    stdout.print(SCRIPTS[shell]([described(one) for one in commands.parsers().values()]))
    return 0


def described(parser: Parser) -> Command:
    flags = [
        Flag(
            names=list(action.option_strings),
            help=(action.help or "").replace("%%", "%"),
            takes_value=action.nargs != 0,
            choices=[str(choice) for choice in action.choices or ()],
            files=bool(_PATH.search(str(action.metavar))),
        )
        for action in parser._actions
        if action.option_strings and action.help != argparse.SUPPRESS
    ]
    first_words = dict.fromkeys(parser.word_choices, "") | parser.subcommands
    return Command(parser.prog, flags, first_words, parser.takes_files)


_BASH = """\
# Completion of dexter in bash. `dexter completion bash` prints this.
_dexter_describe() {{
  case $1 in
{cases}
    *) return 1 ;;
  esac
}}

_dexter() {{
  local name=dexter at=1 word=$2 before=$3 flags words files value=
  while ((at < COMP_CWORD)) && _dexter_describe "$name ${{COMP_WORDS[at]}}"; do
    name="$name ${{COMP_WORDS[at++]}}"
  done
  # Bash splits --flag=value into three words.
  [[ $before == = ]] && before=${{COMP_WORDS[COMP_CWORD - 2]}}
  _dexter_describe "$name" "$before"
  if [[ ! $value && $word == -* ]]; then
    words=$flags files=
  elif [[ ! $value ]] && ((at < COMP_CWORD)); then
    words=
  fi
  local each
  COMPREPLY=()
  for each in $words; do
    [[ $each == "$word"* ]] && COMPREPLY+=("$each")
  done
  if [[ $name == dexter && $word == @* ]]; then
    compopt -o filenames 2>/dev/null
    while IFS= read -r each; do
      [[ -d $each ]] && each=$each/ && compopt -o nospace 2>/dev/null
      COMPREPLY+=("@$each")
    done < <(compgen -f -- "${{word#@}}")
  fi
  # Bash 3 has no compopt, and offers files wherever nothing else fits.
  [[ $files ]] || compopt +o default 2>/dev/null
  return 0
}}

complete -o default -F _dexter dexter
"""
_ZSH = """\
#compdef dexter
# Completion of dexter in zsh. `dexter completion zsh` prints this.
_dexter_describe() {{
  case $1 in
{cases}
    *) return 1 ;;
  esac
}}

_dexter() {{
  local name=dexter at=2 before=${{words[CURRENT - 1]}} files value
  local -a flags offers
  while ((at < CURRENT)) && _dexter_describe "$name ${{words[at]}}"; do
    name="$name ${{words[at++]}}"
  done
  compset -P 1 '--*=' && before=${{IPREFIX%=}}
  _dexter_describe "$name" "$before"
  if [[ -z $value && $PREFIX == -* ]]; then
    _describe -t flags flag flags
  elif [[ -z $value && $name == dexter ]] && compset -P @; then
    _files
  elif [[ -n $files ]]; then
    _files
  elif [[ -n $value ]] || ((at == CURRENT)); then
    _describe argument offers
  fi
}}

if [[ ${{funcstack[1]}} == _dexter ]]; then _dexter "$@"; else compdef _dexter dexter; fi
"""
_FISH = """\
# Completion of dexter in fish. `dexter completion fish` prints this.
function __dexter_is
    set -l words dexter (commandline -opc)[2..]
    set -l name dexter
    for word in $words[2..]
        contains -- "$name $word" {names}; or break
        set name "$name $word"
    end
    test "$name" = "$argv[1]"; or return 1
    test "$argv[2]" != first; or test "$name" = "$words"
end

function __dexter_mentions
    set -l word (commandline -ct)
    string match -q -- '@*' $word; or return
    string replace -r -- '^' @ (__fish_complete_path (string sub -s 2 -- $word))
end

complete -c dexter -e
complete -c dexter -f
complete -c dexter -n '__dexter_is dexter' -a '(__dexter_mentions)'
{rows}
"""


def _bash(every: list[Command]) -> str:
    def state(words: Iterable[str], files: bool) -> str:
        return f"words={shlex.quote(' '.join(words))} files={'y' * files}"

    cases: list[str] = []
    for one in every:
        names = shlex.quote(" ".join(name for flag in one.flags for name in flag.names))
        values = {"|".join(f.names): state(f.choices, f.files) for f in one.flags if f.takes_value}
        cases += _case(one.name, f"flags={names} {state(one.first_words, one.files)}", values)
    return _BASH.format(cases="\n".join(cases))


def _zsh(every: list[Command]) -> str:
    def array(helps: dict[str, str]) -> str:
        """`_describe` takes a backslash as an escape, and the first colon as the name's end."""
        rows = (
            name.replace(":", r"\:") + (":" + text.replace("\\", r"\\") if text else "")
            for name, text in helps.items()
        )
        return f"({shlex.join(rows)})"

    def state(words: dict[str, str], files: bool) -> str:
        return f"offers={array(words)} files={'y' * files}"

    cases: list[str] = []
    for one in every:
        flags = array({name: flag.help for flag in one.flags for name in flag.names})
        values = {
            "|".join(flag.names): state(dict.fromkeys(flag.choices, ""), flag.files)
            for flag in one.flags
            if flag.takes_value
        }
        cases += _case(one.name, f"flags={flags} {state(one.first_words, one.files)}", values)
    return _ZSH.format(cases="\n".join(cases))


def _case(name: str, usual: str, after_flags: dict[str, str]) -> Iterator[str]:
    """A command's branch in `_dexter_describe`, whose second argument is the word before."""
    yield f"    {shlex.quote(name)})\n      {usual}\n      case $2 in"
    yield from (f"        {flags}) value=y {state} ;;" for flags, state in after_flags.items())
    yield "      esac ;;"


def _fish(every: list[Command]) -> str:
    def quoted(text: str) -> str:
        return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"

    def offered(words: Iterable[str]) -> str:
        """Fish expands this argument once more."""
        return f"-a {quoted(' '.join(map(quoted, words)))}"

    rows = []
    for one in every:
        condition = f"__dexter_is {quoted(one.name)}"
        anywhere, first = (f"complete -c dexter -n {quoted(condition + c)}" for c in ("", " first"))
        rows += [f"{first} {offered([w])} -d {quoted(text)}" for w, text in one.first_words.items()]
        rows += [f"{anywhere} -F"] * one.files
        for flag in one.flags:
            parts = [
                f"-l {name[2:]}" if name[1] == "-" else f"-{'o' if name[2:] else 's'} {name[1:]}"
                for name in flag.names
            ]
            if flag.takes_value:
                parts.append("-rF" if flag.files else f"-x {offered(flag.choices)}")
            rows.append(f"{anywhere} {' '.join(parts)} -d {quoted(flag.help)}")
    return _FISH.format(names=" ".join(quoted(one.name) for one in every), rows="\n".join(rows))


SCRIPTS = {"bash": _bash, "zsh": _zsh, "fish": _fish}
