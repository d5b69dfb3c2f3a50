"""Rewrites the parts of the docs that come from the code. A test checks that they are current."""

import re
from collections.abc import Callable
from pathlib import Path

from msgspec import structs

from dexter.ai import catalog
from dexter.ai.catalog.store import shipped_lists
from dexter.frontends.tui.commands import BY_NAME
from dexter.frontends.tui.keymap import ACTIONS
from dexter.frontends.web.app import ROUTES
from dexter.system.paths import Place
from scripts import references
from scripts.peers import ROOT

_MARKED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_RAN_LIVE = ("ollama", "llama.cpp")
"""The providers whose real servers `make test-live` starts."""


def _places() -> str:
    rows = (f"| `{name}` | {purpose} |\n" for name, purpose in (place.value for place in Place))
    return "| Path | Holds |\n|---|---|\n" + "".join(rows)


def _commands() -> str:
    rows = (f"| `/{name}` | {command.description} |\n" for name, command in BY_NAME.items())
    return "| Command | Does |\n|---|---|\n" + "".join(rows)


def _keys() -> str:
    rows = (
        f"| {', '.join(f'`{key}`' for key in keys.split())} | {does} | `{name}` |\n"
        for name, (keys, does) in ACTIONS.items()
    )
    return "| Keys | Does | Action |\n|---|---|---|\n" + "".join(rows)


def _routes() -> str:
    rows = ["| Route | Arguments, with `?` if optional |\n|---|---|\n"]
    for route in sorted(ROUTES, key=lambda route: route.path):
        names = (f"`{f.encode_name}{'?' * (not f.required)}`" for f in structs.fields(route.shape))
        rows.append(f"| `{route.method} {route.path}` | {', '.join(names)} |\n")
    return "".join(rows)


def _providers() -> str:
    lists = shipped_lists()
    rows = [
        "| Provider | Name | Key | Protocols | Models | Default | Ran against a real server |\n",
        "|---|---|---|---|---|---|---|\n",
    ]
    for name, row in catalog.provider_rows().items():
        models = lists.get(row.get("catalog", ""), [])
        apis = dict.fromkeys([row["api"], *(model["api"] for model in models if "api" in model)])
        keys = " or ".join(f"`{variable}`" for variable in row.get("env", ()))
        cells = (
            f"`{name}`",
            row["name"],
            keys + " †" * row.get("optIn", False),
            ", ".join(apis),
            str(len(models)) if "catalog" in row else "its own",
            f"`{row['defaultModel']}`" if "defaultModel" in row else "",
            "[yes](local-models.md#what-was-tested)" if name in _RAN_LIVE else "no",
        )
        rows.append(f"| {' | '.join(cells)} |\n")
    return "".join(rows)


def _catalog() -> str:
    pin, lists = catalog.shipped_pin(), shipped_lists()
    models = [row for rows in lists.values() for row in rows]
    priced = sum("cost" in row for row in models)
    return (
        f"The catalog of {pin.date} has {len(catalog.provider_rows())} providers and "
        f"{len(models):,} chat models that call tools, {priced:,} of them with a price."
        f"\nIts revision is `{pin.revision}`.\n"
    )


_PARTS: dict[str, Callable[[], str]] = {
    "places": _places,
    "cli": references.command_line,
    "settings": references.settings,
    "variables": references.variables,
    "commands": _commands,
    "keys": _keys,
    "routes": _routes,
    "providers": _providers,
    "catalog": _catalog,
}


def pages() -> list[Path]:
    return sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def regenerated(text: str) -> str:
    return _MARKED.sub(lambda found: found[1] + _PARTS[found[2]]() + found[3], text)


if __name__ == "__main__":
    for page in pages():
        if (text := regenerated(page.read_text("utf-8"))) != page.read_text("utf-8"):
            page.write_text(text, "utf-8")
