"""`dexter secret`."""

import asyncio
import os
import sys

from dexter.cli.parsing import Parser, read_subcommand, subparser
from dexter.cli.typing_in import typed_line, warn
from dexter.frontends.stdio import Stdout, tell
from dexter.guard import vault
from dexter.runtime.nesting import require_the_user
from dexter.system import keychain
from dexter.system.errors import InputError
from dexter.system.files import as_text
from dexter.system.paths import Place

_ABOUT = "Keep a value that the model's commands use by name, and that output shows masked."
_ASKING = "It asks for the value, or reads it from stdin, as it must for a value of several lines."


def build_parser(subcommand: str = "") -> Parser:
    match subcommand:
        case "set":
            examples = "DEPLOY_TOKEN", "SIGNING_KEY < key.pem"
            parser = subparser("secret set", "NAME [--file]", *examples, more=_ASKING)
            advice = "it takes a name and --file, and the value only at the prompt or on stdin"
            parser.takes("one", "name", advice=advice)
            parser.add_argument("--file", action="store_true", help="use secrets.json, no keychain")
        case "remove":
            parser = subparser("secret remove", "NAME", "DEPLOY_TOKEN")
            parser.takes("one", "name")
        case "list":
            parser = subparser("secret list", "")
        case _:
            usage, example = "dexter secret COMMAND [--help]", "dexter secret set DEPLOY_TOKEN"
            parser = Parser("dexter secret", usage, _ABOUT, examples=[example])
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    subcommand, args = read_subcommand(build_parser, arguments, required=True)
    if subcommand == "list":
        _list(stdout)
        return 0
    require_the_user("change secrets")
    work = _set(args.word, args.file) if subcommand == "set" else _remove(args.word)
    asyncio.run(work)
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
