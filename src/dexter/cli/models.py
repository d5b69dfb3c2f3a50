"""`dexter models`."""

import argparse
import asyncio
from datetime import date
from itertools import groupby

from dexter.ai import catalog
from dexter.ai.catalog import store
from dexter.ai.catalog.generate import SOURCES, generate
from dexter.ai.providers import is_http
from dexter.cli.parsing import Parser, read_subcommand, subparser
from dexter.frontends.stdio import Stdout, tell
from dexter.system.paths import Place

_USAGE = """dexter models
       dexter models COMMAND [--help]"""
_ABOUT = """Show which catalog of models is in use. `dexter --list-models` lists those for chat,
and with `type:image` or `type:classifier` the others."""


def build_parser(subcommand: str = "") -> Parser:
    match subcommand:
        case "check":
            from dexter.cli import models_check

            return models_check.build_parser()
        case "update":
            more = "It changes nothing unless every source answers well."
            parser = subparser("models update", "[options]", more=more)
            for name, source in SOURCES.items():
                purpose = f"a mirror of {source.url}"
                parser.add_argument(f"--{name}", dest=name, metavar="URL", type=_url, help=purpose)
            return parser
        case "reset":
            return subparser("models reset", "")
        case _:
            examples = ["dexter models", "dexter models update"]
            return Parser("dexter models", _USAGE, _ABOUT, examples=examples)


def main(arguments: list[str], stdout: Stdout) -> int:
    if arguments[:1] == ["check"]:
        from dexter.cli import models_check

        return models_check.main(arguments[1:], stdout)
    subcommand, args = read_subcommand(build_parser, arguments)
    if subcommand == "update":
        _update({name: url for name in SOURCES if (url := vars(args)[name])})
    elif subcommand == "reset":
        store.remove_update()
    stdout.print(_status())
    return 0


def _url(text: str) -> str:
    if not is_http(text):
        raise argparse.ArgumentTypeError("give an http(s) address")
    return text


def _update(urls: dict[str, str]) -> None:
    before = _models()
    tell("Fetching from models.dev, OpenRouter and the Vercel AI Gateway ...")
    lists = asyncio.run(generate(lambda doubt: tell(f"warning: {doubt}"), urls))
    store.install(lists, date.today().isoformat())
    after = _models()
    changed = sum(before[name] != after[name] for name in before.keys() & after.keys())
    added, gone = len(after.keys() - before.keys()), sorted(before.keys() - after.keys())
    tell(f"Models: {added} new, {changed} changed, {len(gone)} gone.")
    for name, models in groupby(gone, key=lambda model: model[0]):
        tell(f"Gone from {name}: {', '.join(model_id for _, model_id in models)}")


def _models() -> dict[tuple[str, str], object]:
    lists = {row["catalog"] for row in catalog.provider_rows().values() if "catalog" in row}
    return {(name, row["id"]): row for name in lists for row in catalog.model_rows(name)}


def _status() -> str:
    update = catalog.update_pin()
    if update and not all(map(catalog.updated, update.lists)):
        tell("warning: The update is damaged, so some lists are the shipped ones; update again.")
    elif not update and (Place.CATALOG.path / catalog.PIN).exists():
        tell("warning: The update is damaged or from another release, and unused; update again.")
    pin = update or catalog.shipped_pin()
    origin = "an update; `dexter models reset` undoes it" if update else "as shipped"
    media = [len(catalog.media_rows(kind)) for kind in ("image", "classifier")]
    return (
        f"revision   {pin.revision}\n"
        f"date       {pin.date} ({origin})\n"
        f"providers  {len(catalog.provider_rows())}\n"
        f"models     {len(_models()):,} for chat, {media[0]} for images, {media[1]} classifiers"
    )
