"""`dexter secret`."""

import argparse
import asyncio
import os
import sys

from dexter.cli.parsing import Parser
from dexter.cli.typing_in import typed_line, warn
from dexter.frontends.stdio import Stdout, tell
from dexter.guard import vault
from dexter.system import keychain
from dexter.system.errors import InputError
from dexter.system.files import as_text
from dexter.system.paths import Place

_USAGE = """dexter secret set NAME [--file]
       dexter secret list
       dexter secret remove NAME"""
_ABOUT = """Keep a value that the model's commands use by name, and that output shows masked.
`set` asks for the value, or reads it from stdin. A value of several lines must come on stdin."""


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
        asyncio.run(_set(args.name, args.file))
    else:
        asyncio.run(_remove(args.name))
    return 0


def _list(stdout: Stdout) -> None:
    if not (entries := vault.entries()):
        tell("There are no secrets; add one with `dexter secret set NAME`.")
    for name, entry in entries.items():
        stdout.print(f"{name:{max(map(len, entries))}}  {'keychain' if entry.account else 'file'}")


async def _set(name: str, in_file: bool) -> None:
    vault.require_name(name)
    before = vault.entries().get(name, vault.Entry())
    prompt, piping = f"Value of {name} (one line, not shown): ", f"dexter secret set {name} < FILE"
    data = await typed_line(prompt, piping) if os.isatty(0) else _piped()
    vault.require_value(value := _value(data))
    if value != value.strip():
        warn("The value starts or ends with a blank; if that is a slip, set it again.")
    account = before.account or keychain.new_account(name)
    if not in_file and await keychain.store(account, value):
        vault.record(name, vault.Entry(account=account))
        tell(f"Stored {name} in the keychain.")
    else:
        vault.record(name, vault.Entry(value))
        why = "" if in_file else ", since there is no keychain"
        tell(f"Stored {name} in {Place.SECRETS.path}{why}.")
        await keychain.discard(before.account, warn)


async def _remove(name: str) -> None:
    vault.require_name(name)
    if name not in (entries := vault.entries()):
        known = f"choose from {', '.join(entries)}" if entries else "none is stored"
        raise InputError(f"There is no secret {name}; {known}.")
    vault.record(name, None)
    tell(f"Removed {name}.")
    await keychain.discard(entries[name].account, warn)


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
