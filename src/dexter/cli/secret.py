"""`dexter secret`."""

import argparse
import os
import select
import sys
import termios
import tty

from dexter.cli.parsing import Parser
from dexter.frontends.stdio import Stdout, tell
from dexter.guard import vault
from dexter.system.errors import DexterError, InputError
from dexter.system.files import as_text
from dexter.system.paths import Place

_USAGE = """dexter secret set NAME [--file]
       dexter secret list
       dexter secret remove NAME"""
_ABOUT = """Keep a value that the model's commands use by name, and that output shows masked.
`set` asks for the value, or reads it from stdin. A value of several lines must come on stdin."""
_PASTE_SECONDS = 0.1
_LINE_BYTES = 4095 if sys.platform == "linux" else 1023
"""A terminal drops the rest of a longer line."""


def main(arguments: list[str], stdout: Stdout) -> int:
    parser = Parser("dexter secret", _USAGE, _ABOUT)
    parser.add_argument("action", nargs="?", help=argparse.SUPPRESS)
    parser.add_argument("name", nargs="?", help=argparse.SUPPRESS)
    parser.add_argument("--file", action="store_true", help="use secrets.json, not the keychain")
    args, extra = parser.parse_known_intermixed_args(arguments)
    if args.help:
        stdout.print(parser.format_help())
        return 0
    if args.action not in ("set", "list", "remove"):
        parser.error("say set, list or remove")
    if args.action == "set" and extra:  # not quoted, since it may be the value
        parser.error("`set` takes a name and --file; give the value at the prompt or on stdin")
    if extra or (args.file and args.action != "set") or (args.name and args.action == "list"):
        parser.error(f"there are too many arguments for `{args.action}`")
    if args.action == "list":
        _list(stdout)
    elif args.name is None:
        parser.error(f"name the secret to {args.action}")
    elif args.action == "set":
        _set(args.name, args.file)
    else:
        _remove(args.name)
    return 0


def _list(stdout: Stdout) -> None:
    if not (entries := vault.entries()):
        tell("There are no secrets; add one with `dexter secret set NAME`.")
    for name, entry in entries.items():
        stdout.print(f"{name:{max(map(len, entries))}}  {'keychain' if entry.account else 'file'}")


def _set(name: str, in_file: bool) -> None:
    vault.require_name(name)
    before = vault.entries().get(name, vault.Entry())
    vault.require_value(value := _value(_typed(name) if os.isatty(0) else _piped()))
    if value != value.strip():
        tell("warning: The value starts or ends with a blank; if that is a slip, set it again.")
    account = before.account or vault.new_account(name)
    if not in_file and _stored_in_keychain(account, value):
        vault.record(name, vault.Entry(account=account))
        tell(f"Stored {name} in the keychain.")
    else:
        vault.record(name, vault.Entry(value))
        why = "" if in_file else ", since there is no keychain"
        tell(f"Stored {name} in {Place.SECRETS.path}{why}.")
        _delete_from_keychain(before)


def _remove(name: str) -> None:
    vault.require_name(name)
    if name not in (entries := vault.entries()):
        known = f"choose from {', '.join(entries)}" if entries else "none is stored"
        raise InputError(f"There is no secret {name}; {known}.")
    vault.record(name, None)
    tell(f"Removed {name}.")
    _delete_from_keychain(entries[name])


def _typed(name: str) -> bytes:
    """Not `getpass`, which would keep the start of a pasted key and drop the rest in silence."""
    usual, quiet = termios.tcgetattr(0), termios.tcgetattr(0)
    quiet[tty.LFLAG] &= ~termios.ECHO
    try:
        termios.tcsetattr(0, termios.TCSAFLUSH, quiet)
        print(f"Value of {name} (one line, not shown): ", end="", file=sys.stderr, flush=True)
        line, rest = os.read(0, _LINE_BYTES + 1), b""
        tty.setcbreak(0, termios.TCSANOW)
        while select.select([0], [], [], _PASTE_SECONDS)[0] and (more := os.read(0, _LINE_BYTES)):
            rest += more
    finally:
        termios.tcsetattr(0, termios.TCSAFLUSH, usual)
        print(file=sys.stderr)
    if rest.strip() or len(line) > _LINE_BYTES:
        raise InputError(
            f"The prompt takes one line of under {_LINE_BYTES:,} bytes; give this value on stdin, "
            f"as in `dexter secret set {name} < FILE`."
        )
    return line


def _piped() -> bytes:
    # Twice the limit, since CRLF shrinks.
    return sys.stdin.buffer.read(2 * vault.MAX_VALUE_BYTES + 8) if sys.stdin else b""


def _value(data: bytes) -> str:
    """Without the blank lines around it."""
    text = as_text(data, "The value")
    if text.count("\ufffd") > data.count("\ufffd".encode()):
        raise InputError("The value is not UTF-8 text; store it as base64.")
    lines = text.split("\n")
    filled = [number for number, line in enumerate(lines) if line.strip()]
    return "\n".join(lines[filled[0] : filled[-1] + 1]) if filled else ""


def _stored_in_keychain(account: str, value: str) -> bool:
    from dexter.guard import keychain

    try:
        return keychain.store(account, value)
    except keychain.KeychainError as error:
        raise DexterError(
            f"The keychain did not take the value ({error}); unlock it, or add --file."
        ) from None


def _delete_from_keychain(entry: vault.Entry) -> None:
    if entry.account:
        from dexter.guard import keychain

        try:
            keychain.delete(entry.account)
        except keychain.KeychainError as error:
            tell(
                f"warning: The keychain may still hold the old value ({error}); delete its item "
                f"{entry.account} of the service {keychain.SERVICE}."
            )
