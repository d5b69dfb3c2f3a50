"""`dexter keepalive install`."""

import argparse
import asyncio
import os
import re
from contextlib import AsyncExitStack
from pathlib import Path

from dexter.ai.transport import Transport
from dexter.autonomy import status_log
from dexter.autonomy.repository import Repository
from dexter.autonomy.schedule import environment, installing, times
from dexter.autonomy.schedule.job import LOG_FILE, Job
from dexter.cli import flags, keepalive, loop_flags
from dexter.cli.parsing import Parser, duration, subparser
from dexter.cli.signals import interruptible
from dexter.frontends.stdio import Stdout, tell
from dexter.guard.secrets import Secrets
from dexter.runtime.preflight import Preflight
from dexter.system.errors import InputError

_ABOUT = """Each run is `dexter keepalive --worktree` with these options. This first tries the key,
the sandbox and the check as a scheduled run will find them, and spends nothing. It replaces this
repository's schedule, and `dexter keepalive stop` removes it."""
_OWN_FLAGS = ("--every", "--scheduler", "--env")


def build_parser() -> Parser:
    example = '--every 30 --check "make test" --max-cost-per-day 5'
    parser = subparser("keepalive install", "[--every MINUTES] [options]", example, more=_ABOUT)
    add, usual = parser.add_argument_group("the schedule").add_argument, times.DEFAULT_MINUTES
    every, which = f"from one start to the next (default {usual})", "by default, one that works"
    add("--every", metavar="MINUTES", type=minutes, default=usual, help=every)
    add("--scheduler", type=str.lower, choices=installing.SCHEDULERS, help=which)
    add("--env", metavar="NAME", action="append", default=[], help="keep this variable too")
    keepalive.add_flags(parser)
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    args = flags.parse_with_extensions(build_parser(), arguments)
    times.require_interval(args.every)
    return asyncio.run(interruptible(_install(args, _for_the_run(arguments), stdout)))


def minutes(text: str) -> int:
    """From `30`, `30m` or `2h`."""
    seconds = duration(f"{text}m" if re.fullmatch(r"[\d.\s]+", text) else text)
    if seconds % 60:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of minutes")
    return int(seconds // 60)


def _for_the_run(arguments: list[str]) -> list[str]:
    dropped = (*_OWN_FLAGS, "--worktree", "--try-only")
    pairs = zip(["", *arguments], arguments, strict=False)
    kept = (w for before, w in pairs if before not in _OWN_FLAGS and w.split("=")[0] not in dropped)
    return ["--worktree", *kept]


async def _install(args: argparse.Namespace, arguments: list[str], stdout: Stdout) -> None:
    repository = Repository.at(Path.cwd())
    variables = await _variables(args, arguments)
    scheduler = installing.SCHEDULERS[name := await installing.choose(args.scheduler)]
    job = Job(
        scheduler=name,
        every=args.every,
        cwd=os.getcwd(),
        arguments=arguments,
        environment=variables,
        files=[str(path) for path in scheduler.files(repository.state.name)],
    )
    job.entry(repository.state)  # a path that no scheduler can hold is refused before the check
    tell("Trying the key, the sandbox and the check as a scheduled run will find them.")
    await installing.prove(job, tell)
    if args.try_only:
        return
    status_log.register(repository)
    await installing.install(job, repository.state)
    if caveat := scheduler.caveat():
        tell(f"warning: {caveat}")
    stdout.print(
        f"{name} starts a run {times.in_words(job.every)}, counted from midnight.\n"
        f"  work    on the branch dex/keepalive, which `dexter timeline promote` brings home\n"
        f"  output  {repository.state / LOG_FILE}\n"
        f"  next    `dexter keepalive status`, `pause` or `stop`"
    )


async def _variables(args: argparse.Namespace, arguments: list[str]) -> dict[str, str]:
    """Those that the job keeps. No key may be in them or in its flags, or come from the shell."""
    options = loop_flags.options_from(args)
    async with AsyncExitStack() as closing:
        closing.push_async_callback((transport := Transport()).close)
        preflight = Preflight(options, transport, lambda said: None)  # the trial says it again
        afar = options._cluster and not options.api_key
        models = [] if afar else await preflight.billed(options.model, options.api_key)
    if options.api_key:
        advice = environment.how_to_store(models[0].provider)
        raise InputError(f"A schedule keeps no key, so it takes no --api-key; {advice}.")
    environment.require_stored_keys([*models, *preflight.fallbacks], preflight.credentials)
    await (secrets := Secrets(preflight.credentials, tell)).load()

    def is_secret(text: str) -> bool:
        return secrets.mask(text) != text

    if any(map(is_secret, arguments)):
        raise InputError("An option holds a key or a secret, which no schedule keeps; omit it.")
    return environment.carried(args.env, is_secret)
