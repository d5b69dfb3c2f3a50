"""Choosing the command, and turning any way in which it ends into an exit code."""

import atexit
import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from dexter.cli import commands
from dexter.cli.parsing import HelpWanted
from dexter.frontends.stdio import Stdout, drain, tell
from dexter.system import debuglog
from dexter.system.errors import DexterError, sentence
from dexter.system.paths import Place

SIGNAL_EXIT = 128
_LAST_WORDS_SECONDS = 0.5


def run_and_exit(arguments: list[str]) -> NoReturn:
    code = _run(arguments)
    with suppress(KeyboardInterrupt):
        drain(_LAST_WORDS_SECONDS if code > SIGNAL_EXIT else None)
    # Everything is on disk, so the interpreter's slow teardown is skipped.
    atexit._run_exitfuncs()
    with suppress(OSError, ValueError):
        sys.stderr.flush()
    os._exit(code)


def _run(arguments: list[str]) -> int:
    try:
        command, arguments = commands.route(arguments)
        gc.freeze()
        gc.enable()
        stdout, code = Stdout(), 0
        try:
            code = command.main(arguments, stdout)
        except HelpWanted as wanted:
            stdout.print(wanted.parser.format_help())
        if not code:
            stdout.finish()
        return code
    except DexterError as error:
        tell(f"dexter: {sentence(str(error))}")
        return error.exit_code
    except KeyboardInterrupt:
        return SIGNAL_EXIT + signal.SIGINT
    except BrokenPipeError:
        return SIGNAL_EXIT + signal.SIGPIPE
    except OSError as error:
        debuglog.record(error)
        where = f" ({error.filename})" if error.filename else ""
        tell(f"dexter: {error.strerror or error}{where}.")
    except Exception as error:
        fault = debuglog.record(error)
        tell(f"dexter: An internal error occurred ({fault}); see {Place.DEBUG_LOG.path}.")
    return DexterError.exit_code
