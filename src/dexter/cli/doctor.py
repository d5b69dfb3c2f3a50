"""`dexter doctor`."""

import asyncio
from collections import Counter
from pathlib import Path

from dexter import __version__
from dexter.cli.parsing import Parser, subparser
from dexter.cli.signals import interruptible
from dexter.doctor.checks import CHECKS, Line, examine
from dexter.frontends.stdio import Stdout
from dexter.system import jsontext
from dexter.system.errors import DexterError
from dexter.system.units import plural

REPORT_VERSION = 1
_ABOUT = "It gives a remedy for each fault, and spends nothing."
_STATUS_COLUMNS = 9


def build_parser() -> Parser:
    exits = "Exits 1 if anything is broken."
    parser = subparser("doctor", "[--fix] [--json]", "", "--fix", more=_ABOUT, epilog=exits)
    parser.add_argument("--fix", action="store_true", help="mend what can be without any loss")
    parser.add_argument("--json", action="store_true", help="print JSON")
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    args = build_parser().read(arguments)
    lines: list[Line] = []

    async def check() -> None:
        async for line in examine(Path.cwd(), args.fix):
            lines.append(line)
            if not args.json:
                stdout.print(_in_words(line))

    if code := asyncio.run(interruptible(check())):
        return code
    healthy = not any(line.status == "broken" for line in lines)
    report = {"version": REPORT_VERSION, "dexter": __version__, "ok": healthy, "findings": lines}
    stdout.print(jsontext.dumps(report) if args.json else f"\n{_summary(lines)}")
    return 0 if healthy else DexterError.exit_code


def _in_words(line: Line) -> str:
    status = line.status.upper() if line.status == "broken" else line.status
    head = f"{status:{_STATUS_COLUMNS}}{line.check:{max(map(len, CHECKS)) + 2}}"
    return head + line.text + (f"\n{' ' * len(head)}{line.remedy}" if line.remedy else "")


def _summary(lines: list[Line]) -> str:
    counts, fixable = Counter(line.status for line in lines), sum(line.fixable for line in lines)
    parts = [f"{counts['broken'] or 'Nothing'} broken"]
    parts += [plural(counts["warning"], "warning")] * bool(counts["warning"])
    parts += [f"{counts['fixed']} fixed"] * bool(counts["fixed"])
    return f"{', '.join(parts)}." + f" `dexter doctor --fix` can mend {fixable}." * bool(fixable)
