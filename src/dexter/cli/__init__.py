"""The command line: from arguments to one small module for each command."""

import sys

from dexter import __version__


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in (["--version"], ["-v"]):
        print(__version__)
        return
    import gc

    gc.disable()  # imports make no garbage, and collecting during them takes a fifth of their time
    from dexter.cli.entry import run_and_exit

    run_and_exit(arguments)
