"""`dexter import`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from dexter.cli.parsing import Parser
from dexter.frontends.stdio import Stdout, drain, tell
from dexter.runtime.from_pi import Plan
from dexter.runtime.nesting import require_the_user
from dexter.system.paths import agent_dir, pi_dir
from dexter.system.text import listed, visible

_USAGE = "dexter import pi [--from DIR] [--yes]"
_ABOUT = """Copy pi's settings, models, keys, MCP servers, sessions, prompts and themes.
Its extensions will load from where they are, with your rights.
A preview comes first. pi's files are only read, and nothing that Dexter has is replaced."""
_MAX_NAMES = 20
_EXAMPLES = ("dexter import pi",)


def build_parser() -> Parser:
    parser = Parser("dexter import", _USAGE, _ABOUT, examples=_EXAMPLES)
    parser.takes("at most one", "program", choices=["pi"])
    add = parser.add_argument
    add("--from", dest="folder", metavar="DIR", help="pi's agent folder (default ~/.pi/agent)")
    add("-y", "--yes", action="store_true", help="do not ask after the preview")
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    args = (parser := build_parser()).read(arguments)
    if (args.word or "").lower() != "pi":
        parser.error("say `dexter import pi`")
    require_the_user("import")
    plan = Plan(Path(os.path.expanduser(args.folder)).absolute() if args.folder else pi_dir())
    stdout.print(visible("\n".join(_preview(plan))))
    if plan.empty:
        return 0
    if not (args.yes or _agreed()):
        tell("Nothing was changed. To bring it over without a question, add --yes.")
        return 0
    plan.carry_out()
    fetch = " Fetch its packages with `dexter install`." * bool(plan.settings.get("packages"))
    stdout.print(f"Done. pi's files are as they were.{fetch}")
    return 0


def _preview(plan: Plan) -> Iterator[str]:
    """Names alone, since a value may be a key."""
    if plan.empty:
        yield f"There is nothing new in {plan.folder}."
    else:
        yield f"From {plan.folder} to {agent_dir()}:"
    for label, names in (
        ("Settings", list(plan.settings)),
        ("Providers", list(plan.providers)),
        ("Keys", list(plan.keys)),
        ("MCP", list(plan.servers)),
        ("Files", [str(path.relative_to(plan.folder)) for path in plan.files.values()]),
        ("Sessions", [f"{len(plan.sessions):,}"] * bool(plan.sessions)),
    ):
        if names:
            yield f"  {label:10} {listed(names, _MAX_NAMES)}"
    if plan.left:
        yield "Left behind:"
    for reason, names in plan.left.items():
        yield f"  {reason}: {listed(names, _MAX_NAMES)}"


def _agreed() -> bool:
    if not (os.isatty(0) and os.isatty(2)):
        return False
    drain(None)
    print("Bring it over? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
