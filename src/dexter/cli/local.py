"""`dexter local`."""

import argparse
import signal
from types import FrameType

from dexter.cli.entry import SIGNAL_EXIT
from dexter.cli.parsing import Parser, count
from dexter.extensions.local import SERVICE, header, launch, source
from dexter.extensions.local.extra import require_extra
from dexter.frontends.stdio import Stdout, tell
from dexter.system import services
from dexter.system.errors import DexterError, InputError
from dexter.system.services import Service

DEFAULT_WINDOW_TOKENS = 32_768
"""Enough for real work. A model's whole window can take more memory than its weights."""
MIN_WINDOW_TOKENS = 2048
MAX_PORT = 65_535

_USAGE = """dexter local start [MODEL] [--port N] [--context N]
       dexter local stop
       dexter local status"""
_ABOUT = """Run a model on this machine, in the background, as the provider `local`. MODEL can be:

  starter                   a very small model, only a taste (the default; 3.4 GB to download)
  OWNER/NAME[:QUANT|:FILE]  a GGUF model on the Hugging Face Hub
  FILE.gguf                 a model on disk"""
_TASTE = (
    "The starter model is only a taste: it can write a small program, but it repeats itself, its "
    "closing words are unreliable, and it is too weak for real work."
)
_NOT_RUNNING = "No local model is running."


class _Signalled(BaseException):
    """Carries the signal's number."""


def main(arguments: list[str], stdout: Stdout) -> int:
    parser = Parser("dexter local", _USAGE, _ABOUT)
    add = parser.add_argument
    add("action", nargs="?", help=argparse.SUPPRESS)
    add("model", nargs="?", help=argparse.SUPPRESS)
    add("--port", metavar="N", type=_port, help="on 127.0.0.1; by default, any free one")
    window = f"tokens, such as 16k; by default the model's own, up to {DEFAULT_WINDOW_TOKENS}"
    add("--context", metavar="N", type=_window, help=window)
    args = parser.parse_intermixed_args(arguments)
    if args.help:
        stdout.print(parser.format_help())
        return 0
    if args.action not in ("start", "stop", "status"):
        parser.error("say start, stop or status")
    if args.action == "start":
        _unwind_on_signals()
        try:
            model = source.STARTER if args.model is None else args.model
            service = _start(model, args.port, args.context)
        except _Signalled as signalled:
            return SIGNAL_EXIT + int(signalled.args[0])
        stdout.print(_described(service))
        return 0
    if args.model or args.port or args.context:
        parser.error(f"{args.action} takes no arguments")
    if args.action == "stop":
        stopped = services.stop(SERVICE)
        stdout.print(f"Stopped {_model(stopped)}." if stopped else _NOT_RUNNING)
        return 0
    running = services.find(SERVICE)
    stdout.print(_described(running) if running else _NOT_RUNNING)
    return 0 if running else DexterError.exit_code


def _start(wanted: str, port: int | None, window: int | None) -> Service:
    if running := services.find(SERVICE):
        raise DexterError(f"{_model(running)} is already running; run `dexter local stop` first.")
    require_extra()
    launch.free_port(port)  # before a long download, as well as after it
    if wanted == source.STARTER:
        tell(_TASTE)
    file, name = source.fetch(wanted, tell)
    trained = header.trained_window(file)
    if window and window > trained:
        raise InputError(f"{name} has a window of {trained} tokens at most; lower --context.")
    tell(f"Loading {name}…")
    window = window or min(trained, DEFAULT_WINDOW_TOKENS)
    service = launch.launch(file, name, launch.free_port(port), window)
    tell(f'Use it with `dexter --model {_model(service)} -p "PROMPT"`.')
    return service


def _described(service: Service) -> str:
    details = service.details
    state = "running" if launch.answers(service) else "loading"
    return (
        f"{_model(service)} is {state} at {details['url']}\n"
        f"  window  {details['window']} tokens\n"
        f"  file    {details['file']}\n"
        f"  process {service.pid}\n"
        f"  log     {services.log_path(SERVICE)}"
    )


def _model(service: Service) -> str:
    return f"local/{service.details['model']}"


def _unwind_on_signals() -> None:
    """So that, as with Ctrl-C, a half-made download or server is cleared away."""

    def unwind(number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)
        raise _Signalled(number)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, unwind)


def _port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= MAX_PORT):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to {MAX_PORT}")
    return int(text)


def _window(text: str) -> int:
    if (tokens := count(text)) < MIN_WINDOW_TOKENS:
        raise argparse.ArgumentTypeError(f"a window needs at least {MIN_WINDOW_TOKENS} tokens")
    return tokens
