"""Programs that write, move and delete the files that they are given."""

import os
from collections.abc import Callable
from pathlib import Path

from dexter.guard.shell import network
from dexter.guard.shell.call import Call
from dexter.guard.shell.marks import NAME, STAR, TREE, Word, marked
from dexter.guard.shell.options import Options

# With the options that take a value.
_DELETERS = {"rm": "", "unlink": "", "shred": "-n -s", "rimraf": "", "trash": ""}
_WRITERS = {
    **dict.fromkeys(("tee", "rmdir", "mkfifo", "sponge", "dos2unix", "unix2dos"), ""),
    "touch": "-d -r -t",
    "mkdir": "-m --mode",
    "truncate": "-s --size -r",
}
_MODE_SETTERS = ("chmod", "chown", "chgrp", "chattr")
_COMPRESSORS = ("gzip", "gunzip", "bzip2", "bunzip2", "xz", "unxz", "zstd")
# With the options that name what they write.
_MAKERS = {
    **dict.fromkeys(("gcc", "g++", "cc", "c++", "clang", "clang++", "rustc", "go"), "-o"),
    "pandoc": "-o --output",
    "unzip": "-d",
    "patch": "-o -d --directory",
    "ssh-keygen": "-f",
}
_COPYING = "-t --target-directory -S --suffix"
_RSYNC = "-e --rsh --exclude --include --exclude-from --filter -f --files-from"


def _delete(call: Call) -> None:
    options = Options(call.args, _DELETERS[call.name])
    call.deletes(*options.operands)
    for word in options.operands if options.has("-r -R --recursive") else ():
        folder, slash, name = word.value.rpartition("/")
        if name == STAR:  # emptying a folder loses as much as deleting it
            call.deletes(Word(word.text, f"{folder}{slash}."))


def _write(call: Call) -> None:
    call.changes = call.name != "tee"
    call.writes(*Options(call.args, _WRITERS[call.name]).operands)


def _set_mode(call: Call) -> None:
    options = Options(call.args)
    mode_given = options.has("--reference -x -w -r")
    call.writes(*options.operands[0 if mode_given else 1 :])


def _compress(call: Call) -> None:
    options = Options(call.args)
    if options.has("-c --stdout -l -t"):
        call.reads(*options.operands)
    else:
        call.writes(*options.operands)


def _make(call: Call) -> None:
    names = _MAKERS[call.name]
    call.writes(*Options(call.args, names).values(names))


def _copy(call: Call) -> None:
    valued = {"install": f"{_COPYING} -m -o -g", "rsync": _RSYNC}.get(call.name, _COPYING)
    options = Options(call.args, valued)
    sources = options.operands
    if call.name == "install" and options.has("-d"):
        call.writes(*sources)
        return
    if folders := options.values("-t --target-directory"):
        target = folders[-1]
    elif len(sources) > 1:
        *sources, target = sources
    else:
        target = Word.of(".")
    if call.name == "rsync" and network.is_remote_path(target.value):
        call.risk = network.SENDS
    else:
        if call.name == "rsync" and any(name.startswith("--del") for name, _ in options.given):
            call.deletes(target)
        folder = any(call.findings.machine.isdir(path) for path, _ in call.paths(target))
        into = not options.has("-T -n" if call.name == "ln" else "-T") and folder
        for source in sources:
            name = os.path.basename(source.value.rstrip("" if call.name == "rsync" else "/"))
            name = NAME if marked(name) else name
            made = Word(target.text, f"{target.value}/{name}") if into else target
            if call.name == "ln":
                _link(call, made, source)
            else:
                call.writes(made)
    if call.name == "mv" or options.has("--remove-source-files"):
        # What is moved is not lost, so it is no `Deletes`.
        call.writes(*sources)
    if target.value == "/dev/null" and call.name == "mv":
        call.deletes(*sources)
    call.reads(*(word for word in sources if not word.value.endswith(TREE)))


def _link(call: Call, link: Word, target: Word) -> None:
    for path, _ in call.paths(link, "writes to"):
        # The link is replaced, and what an old one points to is left alone.
        replaced = call.findings.machine.islink(path)
        call.writes(Word(link.text, f"{path.parent}/{NAME}") if replaced else link)
        if not marked(target.value):
            call.findings.links[path] = Path(os.path.normpath(path.parent / target.value))


def _dd(call: Call) -> None:
    call.reads(*(word.after(3) for word in call.args if word.value.startswith("if=")))
    call.writes(*(word.after(3) for word in call.args if word.value.startswith("of=")))


def _tar(call: Call) -> None:
    args = call.args
    if args and not args[0].value.startswith("-"):
        args = [Word.of("-" + "".join(sorted(args[0].value, key="f".__eq__))), *args[1:]]
    options = Options(args, "-f --file -C --directory --exclude -T -X -I")
    if options.has("-c --create -r --append -u --update"):
        call.writes(*options.values("-f --file"))
        call.works_in(options.values("-C --directory"))
        call.reads(*options.operands)
        if options.has("--remove-files"):
            call.deletes(*options.operands)
    elif options.has("-x --extract --get"):
        call.writes(*options.values("-C --directory") or [Word.of(".")])
    else:
        call.changes = any(name not in "-t -v -f -z -j -J --list" for name, _ in options.given)


def _zip(call: Call) -> None:
    operands = Options(call.args, "-x -i").operands
    call.writes(*operands[:1])
    call.reads(*operands[1:])


def _openssl(call: Call) -> None:
    options = Options(call.args, "-in -out -keyout")
    call.writes(*options.values("-out -keyout"))
    if call.values[:1] != ["x509"]:
        call.reads(*options.values("-in"))


HANDLERS: dict[str, Callable[[Call], None]] = {
    **dict.fromkeys(_DELETERS, _delete),
    **dict.fromkeys(_WRITERS, _write),
    **dict.fromkeys(_MODE_SETTERS, _set_mode),
    **dict.fromkeys(_COMPRESSORS, _compress),
    **dict.fromkeys(_MAKERS, _make),
    **dict.fromkeys(("cp", "mv", "ln", "install", "rsync"), _copy),
    "dd": _dd,
    "tar": _tar,
    "zip": _zip,
    "openssl": _openssl,
}
