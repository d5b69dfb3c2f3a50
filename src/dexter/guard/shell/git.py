"""git: what only reads, what discards work, and what leaves the machine."""

import re
from pathlib import Path

from dexter.guard.shell.call import Call
from dexter.guard.shell.marks import NAME, TREE, UNKNOWN, Word, joined, marked
from dexter.guard.shell.options import Options
from dexter.system import git

_WORK = "discards uncommitted work"
_HISTORY = "discards history"
_OWN_OPTIONS = "-C -c --git-dir --work-tree --namespace --config-env"
_VALUED = "-m --message -e --exclude --source --format --sort --contains --points-at -S -G"
# Subcommand: the risk, and the options or first operands that bring it. None means always.
_RISKS: dict[str, tuple[str, str | None]] = {
    **dict.fromkeys(("push", "send-pack", "send-email"), ("pushes to a remote", None)),
    **dict.fromkeys(("lfs", "subtree", "svn"), ("pushes to a remote", "push dcommit")),
    **dict.fromkeys(("filter-branch", "filter-repo", "prune"), (_HISTORY, None)),
    **dict.fromkeys(("rm", "checkout-index", "submodule"), (_WORK, "-f --force")),
    "reset": (_WORK, "--hard --merge"),
    "checkout": (_WORK, "-f --force -p --patch --pathspec-from-file"),
    "switch": (_WORK, "-f --force --discard-changes"),
    "read-tree": (_WORK, "-u"),
    "clean": ("deletes untracked files", None),
    "stash": ("discards stashed work", "drop clear"),
    "branch": (_HISTORY, "-D -f --force"),
    "reflog": (_HISTORY, "expire delete drop"),
    "update-ref": (_HISTORY, "-d --stdin"),
    "gc": (_HISTORY, "--prune"),
    "credential": ("prints a credential", "fill"),
}
_READERS = (
    "status diff log show blame annotate grep shortlog describe rev-parse rev-list ls-files "
    "ls-tree cat-file merge-base name-rev show-ref for-each-ref diff-tree diff-index diff-files "
    "check-ignore check-attr count-objects whatchanged cherry range-diff show-branch version"
)
_ESCAPES = "--output -O --open-files-in-pager --ext-diff --help"
# Subcommands that only read with these first operands. The empty one stands for none.
_READING_FORMS = {
    "stash": ("list", "show"),
    "remote": ("", "get-url"),
    "worktree": ("list",),
    "submodule": ("", "status"),
    "reflog": ("", "show", "HEAD"),
    "notes": ("", "list", "show"),
}
_LISTING = (
    "-a --all -r --remotes -v --verbose -l --list -n --show-current --contains --no-contains "
    "--merged --no-merged --sort --format --points-at --no-color --color"
)
_PRINTS_FILES = ("diff", "show", "log", "blame", "annotate", "grep", "cat-file")
_RUNS_CODE = (
    r"(?i)(alias|filter|credential|include|includeif|pager|url|difftool|mergetool|protocol|hook)\..*"
    r"|.*\.(hookspath|fsmonitor|sshcommand|editor|pager|askpass|gitproxy|external|textconv"
    r"|command|cmd|driver|program|helper|uploadpack|receivepack|templatedir|worktree)"
)


def describe(call: Call) -> None:
    own = Options(call.args, _OWN_OPTIONS, leading=True)
    call.works_in(own.values("-C") + own.values("--work-tree"))
    if not own.operands:
        call.changes = not own.has("--version")
        return
    call.args, call.stem = own.operands, 2
    verb, options = call.args[0].value, Options(call.args[1:], _VALUED)
    first = options.operands[0].value if options.operands else ""
    settings = own.values("-c --config-env")
    if marked(verb) or any(word.value.lower().startswith(("alias.", UNKNOWN)) for word in settings):
        call.cannot_tell()
        return
    reading = _only_reads(verb, first, options)
    unsure = any(word.value.startswith(UNKNOWN) for word in call.args)
    call.changes = not reading or unsure or bool(settings) or own.has("--exec-path -p --paginate")
    call.writes(*Options(call.args, "--output").values("--output"))
    if reading:
        _read(call, verb, options)
        return
    if verb == "config":
        _configure(call)
    elif verb in ("clone", "init"):
        valued = "-b --branch --depth -o --origin -c --config --filter --reference -j"
        operands = Options(call.args[1:], valued).operands
        call.writes(*operands[verb == "clone" :][:1] or [Word.of(".")])
    else:
        _change(call, verb, first, options)


def _only_reads(verb: str, first: str, options: Options) -> bool:
    if verb in ("branch", "tag"):
        listing = all(name in _LISTING.split() for name, _ in options.given)
        return listing and (not first or options.has("-l --list --merged --no-merged"))
    if verb == "config":
        getting = options.has("--get --get-all --get-regexp -l --list") or first in ("get", "list")
        changing = options.has("--unset --unset-all --remove-section -e --edit") or first == "edit"
        return not changing and (getting or len(options.operands) == 1)
    if verb == "symbolic-ref":
        return len(options.operands) == 1 and not options.has("-d --delete")
    if verb == "clean":
        return options.has("-n --dry-run")
    known = verb in _READERS.split() or first in _READING_FORMS.get(verb, ())
    return known and not options.has(_ESCAPES)


def _read(call: Call, verb: str, options: Options) -> None:
    names_only = options.has("--name-only --stat --name-status") or (
        verb == "grep" and options.has("-l")
    )
    if verb == "ls-files" or (names_only and not options.has("--stat --name-status")):
        everything = verb == "ls-files" and not options.operands
        call.output = [Word.of(f"./{TREE}" if everything else f"./{TREE}{NAME}")]
    elif verb == "rev-parse" and options.has("--show-toplevel"):
        cwd = call.scope.cwd
        call.output = None if marked(cwd) else [Word("$(git)", str(_project(call, cwd)))]
    elif _prints_revisions(verb, options):
        call.output = [Word.of(NAME)]
    elif verb in _PRINTS_FILES and not names_only and (verb != "log" or options.has("-p --patch")):
        for word in options.operands[verb == "grep" and not options.has("-e") :]:
            path = word.after(word.value.find(":") + 1)
            if ":" in word.value or _exists(call, path):
                call.reads(path)


def _prints_revisions(verb: str, options: Options) -> bool:
    if verb == "rev-parse":
        return bool(options.operands) and not options.has("--git-path --git-dir")
    return verb in ("merge-base", "rev-list", "describe", "symbolic-ref", "branch", "tag")


def _project(call: Call, folder: str) -> Path:
    return call.findings.machine.ask(git.project, Path(folder))


def _exists(call: Call, word: Word) -> bool:
    return any(call.findings.machine.lexists(path) for path, _ in call.paths(word))


def _configure(call: Call) -> None:
    options, call.stem = Options(call.args[1:], "-f --file --type"), 0
    call.writes(*options.values("-f --file"))
    keys = [word.value for word in options.operands if word.value not in ("set", "unset")][:1]
    if options.has("--global --system"):
        call.risk = "changes git's settings for every project"
    elif not keys or keys == ["edit"] or marked(keys[0]) or re.fullmatch(_RUNS_CODE, keys[0]):
        call.risk = "changes what git runs"
    else:
        _changes_repository(call)


def _change(call: Call, verb: str, first: str, options: Options) -> None:
    risk, when = _RISKS.get(verb, ("", ""))
    if when is None or options.has(when) or first in when.split():
        call.risk = risk
    unstages = options.has("-S --staged") and not options.has("-W --worktree")
    if (verb == "restore" and not unstages) or (verb == "checkout" and _takes_files(call, options)):
        call.risk = _WORK
    elif (
        options.has({"checkout": "-B", "switch": "-C --force-create"}.get(verb, ""))
        and options.operands[1:]
    ):
        call.risk = _HISTORY  # as `git branch -f` does
    elif verb == "rm" and options.has("--cached"):
        call.risk = ""
    elif verb == "worktree" and first == "remove" and options.has("-f --force"):
        _remove_worktree(call, options.operands[-1])
    elif verb == "worktree" and first == "add":
        call.writes(*Options(call.args[2:], "-b -B").operands[:1])
    elif verb == "submodule" and first == "foreach":
        call.interprets(joined(Options(call.args[2:], leading=True).operands), call.scope.copy())
    elif verb == "bisect" and first == "run":
        call.starts(call.args[2:])
    elif verb == "rebase":
        for source in Options(call.args, "-x --exec").values("-x --exec"):
            call.interprets(source, call.scope.copy())
    if call.risk and when and call.values[1] in when.split():
        call.stem = 3
    elif when or verb in ("restore", "worktree", "push"):
        call.stem = 0  # a rule for the harmless form must not cover the other
    if verb not in ("fetch", "ls-remote", "push", "help"):
        _changes_repository(call)


def _remove_worktree(call: Call, folder: Word) -> None:
    """Away from the project it is a deletion like any other, which a temporary folder allows."""
    project = _project(call, call.findings.start)
    if folder.value.startswith("/") and not Path(folder.value).is_relative_to(project):
        call.deletes(folder)
    else:
        call.risk = _WORK


def _changes_repository(call: Call) -> None:
    """The one that the script starts in goes without saying."""
    if call.scope.cwd != call.findings.start:
        call.writes(Word.of("."))


def _takes_files(call: Call, options: Options) -> bool:
    if options.has("-b -B --orphan -t --track --ours --theirs"):
        return False
    operands = options.operands
    if "--" in call.values[:-1] or len(operands) > 1:
        return True
    # A word that is not known may be a list of files.
    return any(marked(w.value.replace(NAME, "")) or _exists(call, w) for w in operands)
