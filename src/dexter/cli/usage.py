"""`dexter usage`."""

from datetime import date

import msgspec

from dexter.cli.parsing import Parser, subparser
from dexter.frontends.stdio import Stdout, tell
from dexter.frontends.table import table
from dexter.guard.history import GROUPINGS, NO_LANE, by_cause, read
from dexter.guard.spend import Spend, cost_text
from dexter.system import jsontext

REPORT_VERSION = 1
_ORDINARY = {"lane": {NO_LANE}, "purpose": {"turn", "summary"}}
"""A table with no other rows than these is shown only when it is asked for."""


def build_parser() -> Parser:
    parser = subparser("usage", "[options]", "", "--by model --since 2026-03-01")
    add = parser.add_argument
    add("--by", choices=GROUPINGS, help="only this table")
    add("--since", metavar="YYYY-MM-DD", type=day, default=date.min, help="from this day on")
    add("--json", action="store_true", help="print JSON")
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    args = build_parser().read(arguments)
    history = read(args.since, lambda message: tell(f"warning: {message}"))
    total = history.total
    shown = {name: group for name, group in history.groups.items() if args.by in (None, name)}
    misses = by_cause(missed.miss for missed in history.misses)
    if args.json:
        report = {name: {k: _fields(v) for k, v in group.items()} for name, group in shown.items()}
        if not args.by:
            report["cacheMisses"] = {cause: _miss_fields(spend) for cause, spend in misses.items()}
        stdout.print(jsontext.dumps({"version": REPORT_VERSION, "total": _fields(total), **report}))
    elif not total.requests:
        stdout.print("Nothing was spent.")
    elif args.by:
        stdout.print(_text(shown, total))
    else:
        telling = {n: rows for n, rows in shown.items() if rows.keys() - _ORDINARY.get(n, set())}
        stdout.print(_text(telling, total) + (f"\n\n{_miss_text(misses)}" if misses else ""))
    return 0


def day(text: str) -> date:
    return date.fromisoformat(text)


def _fields(spend: Spend) -> jsontext.JsonObject:
    return {**msgspec.to_builtins(spend), "tokens": spend.tokens, "cost": spend.cost}


def _miss_fields(spend: Spend) -> jsontext.JsonObject:
    return {name: _fields(spend)[name] for name in ("requests", "tokens", "knownCost", "cost")}


def _miss_text(misses: dict[str, Spend]) -> str:
    rows = ([name, f"{m.requests:,}", f"{m.tokens:,}", cost_text(m)] for name, m in misses.items())
    return table([["cache miss", "requests", "tokens", "extra cost"], *rows])


def _text(groups: dict[str, dict[str, Spend]], total: Spend) -> str:
    headings = ["requests", "input", "cached", "output", "cost"]
    blank = [""] * (len(headings) + 1)
    rows = []
    for name, group in groups.items():
        rows += [[name, *headings], *(_row(key, spend) for key, spend in group.items()), blank]
    note = f"\n\n~ includes {total.estimated} request(s) whose usage had to be estimated."
    return table([*rows, _row("total", total)]) + (note if total.estimated else "")


def _row(label: str, spend: Spend) -> list[str]:
    counts = spend.requests, spend.input + spend.cache_write, spend.cache_read, spend.output
    return [label, *(f"{count:,}" for count in counts), cost_text(spend)]
