"""`dexter local`."""

import argparse
import signal
from collections.abc import Callable
from types import FrameType

from dexter.cli import parsing
from dexter.cli.entry import SIGNAL_EXIT
from dexter.cli.parsing import Parser, count, read_subcommand, subparser
from dexter.extensions.local import SERVICE, header, launch, source
from dexter.extensions.local.extra import require_extra
from dexter.frontends.stdio import Stdout, tell
from dexter.system import services
from dexter.system.errors import DexterError, InputError
from dexter.system.services import Service

DEFAULT_WINDOW_TOKENS = 32_768
"""Enough for real work. A model's whole window can take more memory than its weights."""
MIN_WINDOW_TOKENS = 2048

_ABOUT = "Run a model on this machine, in the background, as the provider `local`."
_MODELS = """MODEL can be:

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


def build_parser(subcommand: str = "") -> Parser:
    if not subcommand:
        usage = "dexter local COMMAND [--help]"
        return Parser("dexter local", usage, _ABOUT, examples=["dexter local start"])
    if subcommand != "start":
        exits = "Exits 1 if none is running." if subcommand == "status" else None
        return subparser(f"local {subcommand}", "", epilog=exits)
    usage, example = "[MODEL] [--port N] [--context N]", "~/models/coder.gguf --context 16k"
    parser = subparser("local start", usage, "", example, more=_MODELS)
    parser.takes("at most one", "model", files=True)
    add = parser.add_argument
    add("--port", metavar="N", type=parsing.port, help="on 127.0.0.1; by default, any free one")
    window = f"tokens, such as 16k; by default the model's own, up to {DEFAULT_WINDOW_TOKENS}"
    add("--context", metavar="N", type=_window, help=window)
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    subcommand, args = read_subcommand(build_parser, arguments, required=True)
    if subcommand == "start":
        heed = _unwind_on_signals()
        try:
            model = source.STARTER if args.word is None else args.word
            service = _start(model, args.port or None, args.context, heed)
        except _Signalled as signalled:
            return SIGNAL_EXIT + int(signalled.args[0])
        stdout.print(_described(service))
        return 0
    if subcommand == "stop":
        stopped = services.stop(SERVICE)
        stdout.print(f"Stopped {_model(stopped)}." if stopped else _NOT_RUNNING)
        return 0
    running = services.find(SERVICE)
    stdout.print(_described(running) if running else _NOT_RUNNING)
    return 0 if running else DexterError.exit_code


def _start(wanted: str, port: int | None, window: int | None, heed: Callable[[], None]) -> Service:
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
    service = launch.launch(file, name, launch.free_port(port), window, heed)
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


def _unwind_on_signals() -> Callable[[], None]:
    """So that a half-made download or server is cleared away. Python drops what is raised in a
    finalizer, such as an HTTP reply's, so whoever waits calls the result to raise it again."""
    heard: list[int] = []

    def heed() -> None:
        if heard:
            raise _Signalled(heard[0])

    def unwind(number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)
        heard.append(number)
        heed()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, unwind)
    return heed


def _window(text: str) -> int:
    if (tokens := count(text)) < MIN_WINDOW_TOKENS:
        raise argparse.ArgumentTypeError(f"a window needs at least {MIN_WINDOW_TOKENS} tokens")
    return tokens
