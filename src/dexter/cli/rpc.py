"""`dexter --mode rpc`."""

import argparse
import asyncio

from dexter.cli.signals import interruptible
from dexter.frontends.rpc.server import Server
from dexter.frontends.stdio import Stdout
from dexter.runtime.extensions import Extensions
from dexter.runtime.loading import Project
from dexter.runtime.options import Options
from dexter.runtime.session_series import SessionSeries
from dexter.runtime.settings import Settings
from dexter.system.errors import InputError
from dexter.system.machine import Machine


def run(
    args: argparse.Namespace,
    options: Options,
    settings: Settings,
    extensions: Extensions,
    project: Project,
    machine: Machine | None,
    stdout: Stdout,
) -> int:
    if args.words or args.literal or args.print:
        raise InputError("--mode rpc takes no -p, prompt or @file; send a `prompt` command.")
    if args.resume:
        raise InputError("--resume needs the terminal UI; use --continue or --session.")

    async def main() -> int:
        series = SessionSeries(
            options, settings, extensions, project, name=args.name or "", machine=machine
        )
        server = Server(series, stdout)
        # A signal quits rather than cancels, which would cut short an ending that EOF has begun.
        return await interruptible(server.run(), stop=server.quit)

    return asyncio.run(main())
