"""The subcommands of `dexter keepalive`. `scheduled` is what a scheduler calls."""

import argparse
import asyncio
import os
from pathlib import Path

from dexter.autonomy import status_log
from dexter.autonomy.pause import pause_file, pause_files
from dexter.autonomy.repository import Repository
from dexter.autonomy.schedule import firing, installing
from dexter.autonomy.schedule.job import Job, scheduled_states
from dexter.autonomy.schedule.status import Status, Unreadable, status_of
from dexter.cli import flags
from dexter.cli.parsing import Parser, subparser
from dexter.cli.signals import interruptible
from dexter.frontends.loops.status import in_words, why_unreadable
from dexter.frontends.stdio import Stdout
from dexter.runtime.nesting import require_the_user
from dexter.system import git, jsontext
from dexter.system.errors import DexterError, InputError, LimitReached
from dexter.system.files import replace_file
from dexter.system.paths import project_root
from dexter.system.text import one_line
from dexter.system.units import plural

REPORT_VERSION = 1
_MORE = {
    "stop": "Work and logs stay.",
    "pause": "An attempt under way will finish. `dexter keepalive resume` lifts the pause.",
    "resume": "A schedule goes on at its next start.",
}


def build_parser(verb: str) -> Parser:
    if verb == "install":
        from dexter.cli import keepalive_install

        return keepalive_install.build_parser()
    more = f"{_MORE.get(verb, '')}\nFOLDER names a repository, by default this one.".lstrip()
    parser = subparser(f"keepalive {verb}", "[FOLDER | --all]", "", "--all", more=more)
    parser.takes("at most one", "folder", files=True)
    parser.add_argument("--all", action="store_true", help="for every repository")
    if verb == "status":
        parser.add_argument("--json", action="store_true", help="print JSON")
    return parser


def main(verb: str, arguments: list[str], stdout: Stdout) -> int:
    if verb != "scheduled":
        flags.parse(build_parser(verb), arguments, strict=False)  # an agent may read the help
    if verb != "status":
        require_the_user(f"use `dexter keepalive {verb}`")
    if verb == "scheduled":
        return _scheduled(arguments)
    if verb == "install":
        from dexter.cli import keepalive_install

        return keepalive_install.main(arguments, stdout)
    args = (parser := build_parser(verb)).read(arguments)
    if args.all and args.given:
        parser.error("give a folder or --all, not both")
    verbs = {"stop": _stop, "status": _status, "pause": _pause, "resume": _resume}
    return verbs[verb](args, stdout)


def _repository(args: argparse.Namespace) -> Repository:
    """Or one that was there, so that its schedule can be seen and stopped."""
    folder = Path(os.path.realpath(os.path.expanduser(args.word or ".")))
    if folder.is_dir() and git.top(project_root(folder)):
        return Repository.at(folder)
    for known in status_log.repositories():
        if folder.is_relative_to(known.checkout) and not known.shared.exists():
            return known
    raise InputError(f"{folder} is not in a git repository; name one, or use --all.")


def _stop(args: argparse.Namespace, stdout: Stdout) -> int:
    states = scheduled_states() if args.all else [_repository(args).state]
    removed = sum(asyncio.run(installing.uninstall(state)) for state in states)
    stdout.print(f"Removed {plural(removed, 'schedule')}." if removed else "There is no schedule.")
    return 0


def _status(args: argparse.Namespace, stdout: Stdout) -> int:
    found: list[Status] = []
    unreadable: list[Unreadable] = []
    for repository in status_log.repositories() if args.all else [_repository(args)]:
        try:
            found.append(asyncio.run(status_of(repository)))
        except (InputError, OSError) as error:
            if not args.all:
                raise
            unreadable.append(Unreadable(str(repository.checkout), str(error)))
    if args.json:
        whole = {"version": REPORT_VERSION, "repositories": found, "unreadable": unreadable}
        stdout.print(jsontext.dumps(whole))
    else:
        parts = [*map(in_words, found), *map(why_unreadable, unreadable)]
        stdout.print("\n\n".join(parts) or "No loop has run on this machine.")
    return DexterError.exit_code if unreadable else 0


def _pause(args: argparse.Namespace, stdout: Stdout) -> int:
    repository = None if args.all else _repository(args)
    if not (path := pause_file(repository)).exists():
        replace_file(path, b"")
    if repository:
        status_log.register(repository)
    where = one_line(str(repository.checkout)) if repository else "every repository"
    flag = "" if repository else " --all"
    stdout.print(
        f"Paused {where}. An attempt under way will finish. "
        f"`dexter keepalive resume{flag}` lifts this."
    )
    return 0


def _resume(args: argparse.Namespace, stdout: Stdout) -> int:
    paths = pause_files() if args.all else [pause_file(_repository(args))]
    present = [path for path in paths if path.exists()]
    for path in present:
        path.unlink(missing_ok=True)
    if pause_file().exists():
        raise LimitReached("All loops are still paused; run `dexter keepalive resume --all`.")
    lifted = "Resumed. A schedule goes on at its next start; start any other run again."
    stdout.print(lifted if present else "Nothing was paused.")
    return 0


def _scheduled(arguments: list[str]) -> int:
    if not arguments or arguments[1:] not in ([], ["--try-only"]):
        raise InputError("`scheduled` is for a scheduler; run `dexter keepalive install`.")
    state = Path(arguments[0]).parent
    if not (job := Job.of(state)):
        raise InputError(f"{arguments[0]} is gone; run `dexter keepalive stop` in its repository.")
    if arguments[1:]:
        os.chdir(job.cwd)
        os.execve(job.python, job.command(*job.arguments, "--try-only"), job.environment)
    codes = []

    async def fire() -> None:
        codes.append(await firing.fire(job, state))

    return asyncio.run(interruptible(fire())) or codes[0]
