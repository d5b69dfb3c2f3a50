"""Programs that change nothing, unless one of their own options makes them."""

import re
from collections.abc import Callable
from typing import NamedTuple

from dexter.guard.shell.call import Call
from dexter.guard.shell.marks import NAME, SET, STAR, TREE, UNKNOWN, Word, joined, marked
from dexter.guard.shell.options import Options
from dexter.guard.shell.wrappers import filled


class Program(NamedTuple):
    valued: str = ""
    """Its options that take a value."""
    escapes: str = ""
    """Those that make it run or change something."""
    outputs: str = ""
    """Those that name a file to write."""
    prints: bool = True
    """Whether the content of the files that it is given can come out."""
    script: str = ""
    """If its first operand is a pattern or script, the options that give one instead."""
    recursive: str = ""
    """The options with which it prints all below a folder; `always` if it needs none."""


MAX_AWK_CHARS = 4096
_GREP = "-e --regexp -f --file -m --max-count -A -B -C --include --exclude --exclude-dir"
_RG = f"{_GREP} -g --glob --iglob -t --type -T --type-not -r --replace -j -M -d --max-depth --sort"
_PATTERN = "-e --regexp -f --file"
_PRINTERS = (
    "cat tac nl rev od hexdump strings paste join comm cmp column fold fmt expand unexpand pr "
    "zcat bzcat xzcat zgrep more base32"
)
_SILENT = (
    "ls stat wc du df test true false : sleep wait exit return break continue jobs type tr expr "
    "id whoami groups uname arch nproc uptime free ps pgrep pidof lsof netstat printenv locale "
    "getconf seq yes tty whereis md5sum sha1sum sha256sum sha512sum shasum cksum nm readelf dirs"
)
_READERS = {
    **dict.fromkeys(_PRINTERS.split(), Program()),
    **dict.fromkeys((*_SILENT.split(), SET), Program(prints=False)),
    **dict.fromkeys(("head", "tail"), Program("-n -c --lines --bytes")),
    **dict.fromkeys(
        ("grep", "egrep", "fgrep"),
        Program(_GREP, script=_PATTERN, recursive="-r -R --recursive --dereference-recursive -d"),
    ),
    **dict.fromkeys(
        ("awk", "gawk", "mawk"),
        Program(
            "-F -v -f -e -i", "-f -E -i -l -o -p -d --file --exec --include --load", script="-f -e"
        ),
    ),
    "rg": Program(_RG, "--pre --hostname-bin", script=f"{_PATTERN} --files", recursive="always"),
    "ag": Program("-A -B -C -G", "--pager", script="-g", recursive="always"),
    "sed": Program("-e --expression -f --file -l", "-f --file", script="-e --expression -f --file"),
    "jq": Program("-f --from-file --indent", script="-f --from-file"),
    "yq": Program("-o -p", "-i --inplace --in-place -s --split-exp", script="--from-file"),
    "cut": Program("-d -f -c -b"),
    "diff": Program("-U -x --exclude -I", recursive="-r --recursive"),
    "sort": Program("-k -t -o --output -S -T", "--compress-program -T", "-o --output"),
    "shuf": Program("-n -i -o --output", outputs="-o --output"),
    "base64": Program("-w -o", outputs="-o"),
    "iconv": Program("-f -t -o --output", outputs="-o --output"),
    "uniq": Program("-f -s -w"),
    "xxd": Program("-l -s -c -g"),
    "less": Program(escapes="-o -O --log-file --LOG-FILE -k --lesskey-src"),
    "bat": Program("-l -r", "--pager"),
    "tree": Program("-L -I -P -o", "-R", "-o", prints=False),
    "file": Program(escapes="-C --compile", prints=False),
    "date": Program("-d --date -r", "-s --set", prints=False),
    "ss": Program(escapes="-K --kill -D", prints=False),
    "fd": Program("-e -t -E -d", "-x --exec -X --exec-batch", prints=False),
}
QUERIES = (
    r"(cargo|rustc|gcc|clang|make|cmake|java|npm|pip3?|uv|docker) --?version|go version|hostname"
    r"|pip3? (list|freeze|show( \w[\w.-]*)+)|npm (ls|list)( --depth=\d)?"
    r"|gh (pr|issue|run|repo|release) (view|list|diff|checks|status)(?!.* (-\w*w|--web))( [ -~]*)?"
)
"""Whole commands that change nothing, of programs that otherwise may."""
_SECOND_IS_OUTPUT = ("uniq", "xxd")
_PRINTS_A_NAME = ("date", "seq", "whoami", "id", "uname", "arch", "nproc")
_KEEPS_LINES = ("sort", "uniq", "head", "tail", "grep", "egrep", "tac", "shuf")
_ADDRESS = r"(?:\d+(?:~\d+)?|\$|\+\d+|/(?:[^/\\\n]|\\.)*+/I?)"
_SAFE_SED = (
    rf"(?:[\s;}}]*+(?:{_ADDRESS}(?:,{_ADDRESS})?)?+ *!? *"
    r"(?:[{pPdDnNgGhHxl=]|[qQ]\d*|[sy]([^\w\s\\])(?:(?:(?!\1)[^\\\n]|\\.)*+\1){2}[gpiImM\d]*+))*"
    r"[\s;}]*"
)


def _reader(call: Call) -> None:
    row = _READERS[call.name]
    options = Options(call.args, row.valued)
    files, scripts = options.operands, options.values("-e --expression --source")
    if row.script and not options.has(row.script):
        scripts, files = scripts + files[:1], files[1:]
    # A word that is not known may turn out to be an option.
    unsure = any(word.value.startswith(UNKNOWN) for word in call.args)
    call.changes = options.has(row.escapes) or (unsure and bool(row.escapes or row.outputs))
    call.writes(*options.values(row.outputs))
    if call.name in _SECOND_IS_OUTPUT:
        call.writes(*files[1:2])
    if call.name in ("sed", "yq") and options.has("-i -I --in-place --inplace"):
        call.changes = True
        call.writes(*files)
    elif call.name == "sed":
        call.changes |= not re.fullmatch(_SAFE_SED, joined(scripts, "\n").value)
    elif call.name.endswith("awk"):
        call.changes |= _awk_escapes(joined(scripts, "\n").value)
    elif call.name == "date":
        call.changes |= any(not word.value.startswith("+") for word in files)
    elif call.name == "fd" and call.changes:
        _fd(call)
    searching = row.script.startswith(_PATTERN)
    names_only = searching and options.has("-l -L --files-with-matches --files")
    below = row.recursive == "always" or options.has(row.recursive)
    fed = call.stdin is not None or (call.scope.piped and not options.has("--files"))
    if below and not files and not (row.recursive == "always" and fed):
        files = [Word.of(".")]
    if names_only:
        call.output = [Word(w.text, f"{w.value}/{TREE}{NAME}" if below else w.value) for w in files]
    elif row.prints and not (searching and options.has("-q -c --quiet --count")):
        call.reads(*files, *options.values("-f --file") if row.script else (), below=below)
    if not names_only:
        _output(call, options, files)


def _awk_escapes(program: str) -> bool:
    code = re.sub(r'"(?:[^"\\]|\\.)*+"', "", program) if len(program) < MAX_AWK_CHARS else UNKNOWN
    if "/" in code or "#" in code:  # what looked like a string may begin in a pattern or comment
        code = program
    redirects = re.search("[>|]", code.partition("print")[2])
    return bool(redirects or re.search(f"system|getline|@|{UNKNOWN}", code))


def _output(call: Call, options: Options, files: list[Word]) -> None:
    if call.name in _PRINTS_A_NAME:
        call.output = None if re.search("/|%[Dx]", joined(call.args).value) else [Word.of(NAME)]
    elif call.name == "ls" and not options.has("-l -R -a"):
        call.output = [_listed(call, word, options) for word in files] or [Word.of(STAR)]
    elif call.name == "tr" and call.stdin:
        unsure = re.search(f"[/{UNKNOWN}{TREE}]", joined(call.args + call.stdin).value)
        call.output = None if unsure else [Word.of(NAME)]
    elif call.name == "cat" and not call.args:
        call.output = call.stdin
    elif call.name in _KEEPS_LINES and not files and not options.has("-c -o -b --bytes"):
        listing = all(marked(line.value) for line in call.stdin or ())
        call.output = call.stdin if listing else None


def _listed(call: Call, word: Word, options: Options) -> Word:
    """`ls` prints what is in a folder without the folder's path."""
    isdir = call.findings.machine.isdir
    folder = not marked(word.value) and any(isdir(path) for path, _ in call.paths(word))
    return Word.of(NAME) if folder and not options.has("-d") else word


def _fd(call: Call) -> None:
    for at, value in enumerate(call.values):
        if value in ("-x", "--exec", "-X", "--exec-batch"):
            roots = Options(call.args[:at], _READERS["fd"].valued).operands[1:] or [Word.of(".")]
            command = [word for word in call.args[at + 1 :] if word.value != ";"]
            if "{}" not in joined(command).value:
                command.append(Word.of("{}"))
            for root in roots:
                call.starts(filled(command, "{}", joined([root, Word.of(TREE)], "/")))
            return


HANDLERS: dict[str, Callable[[Call], None]] = dict.fromkeys(_READERS, _reader)
