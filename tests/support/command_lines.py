"""The `dexter` commands in a piece of shell, and whether the real parsers take them."""

import itertools
import re
import shlex
from functools import cache

from dexter.cli import commands, flags
from dexter.cli.parsing import HelpWanted
from dexter.system.errors import InputError

parsers = cache(commands.parsers)


def invocations(source):
    """The arguments of each, without redirections. Lines that do not mention it are not read."""
    for line in source.replace("\\\n", " ").splitlines():
        if not re.search(r"(^|[\s(])dexter(\s|$)", line):
            continue
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for _, group in itertools.groupby(lexer, lambda word: not word.strip("|&;()<>")):
            words = list(itertools.dropwhile(lambda word: re.match(r"\w+=", word), group))
            if words[:1] == ["dexter"]:
                yield words[1:]


def refusal(words):
    """Why the parser of that command would refuse it, or None."""
    length = max(n for n in range(3) if " ".join(words[:n]) in parsers() and n <= len(words))
    if not length and words and commands.could_be_one(words[0]):
        return "There is no such command."
    try:
        flags.parse(parsers()[" ".join(words[:length])], words[length:], strict=True)
    except InputError as error:
        return str(error)
    except HelpWanted:
        pass
    return None
