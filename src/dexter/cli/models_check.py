"""`dexter models check`: a Markdown table of what an endpoint does."""

import asyncio
import math
from contextlib import AsyncExitStack
from pathlib import Path

from msgspec.structs import replace

from dexter import __version__
from dexter.agent.gate import Gate
from dexter.agent.session.view import View
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.messages import Usage
from dexter.ai.model import Model
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.cli.parsing import Parser, dollars
from dexter.cli.signals import interruptible
from dexter.doctor.trials import Trials
from dexter.frontends.print_mode import tell_notices
from dexter.frontends.stdio import Stdout
from dexter.guard.ledger import Ledger, new_ledger_path
from dexter.guard.limits import Limits
from dexter.guard.secrets import Secrets
from dexter.guard.spend import cost_text
from dexter.runtime.first_model import first_model
from dexter.runtime.loading import load
from dexter.runtime.nesting import require_no_agent_above
from dexter.runtime.options import Options
from dexter.system.errors import DexterError, InputError, LimitReached
from dexter.system.text import one_line
from dexter.system.units import plural

DEFAULT_MAX_COST = 0.5
_MAX_SEEN_CHARS = 400
_USAGE = "dexter models check MODEL [options]"
_ABOUT = """Try streaming, tools, images, thinking and caching on a model's real endpoint, for a few
cents, and print a table for a bug report. MODEL is [provider/]id[:thinking]."""
_EXAMPLES = ("dexter models check anthropic/claude-sonnet-5-5",)


def build_parser() -> Parser:
    exits = "Exits 1 if a request fails."
    parser = Parser("dexter models check", _USAGE, _ABOUT, exits, examples=_EXAMPLES)
    parser.takes("one", "model")
    parser.add_argument("--api-key", metavar="KEY", help="the key for MODEL")
    purpose = f"never spend more; usually {DEFAULT_MAX_COST:g}"
    parser.add_argument("--max-cost", metavar="USD", type=dollars, help=purpose)
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    args = (parser := build_parser()).read(arguments)
    if not args.word:  # or the usual model would be checked
        parser.error("the model's name is empty")
    failed: list[str] = []

    async def check() -> None:
        options = Options(model=args.word, api_key=args.api_key)
        async with AsyncExitStack() as closing:
            failed.extend(await _report(await _open(options, args.max_cost, closing), stdout))

    return asyncio.run(interruptible(check())) or (DexterError.exit_code if failed else 0)


async def _open(options: Options, max_cost: float | None, closing: AsyncExitStack) -> Trials:
    require_no_agent_above()
    settings, extensions, _ = load(options)
    bus, added = extensions.bus, extensions.all
    bus.subscribe(tell_notices)
    bus.release()
    providers, transport = Providers(added.providers), Transport()
    closing.push_async_callback(transport.close)
    credentials = Credentials(providers)
    models = Models(providers, credentials, transport, added.routers)
    settings = replace(settings, default_thinking_level="medium", cache_retention="short")
    model, level = await first_model(options, settings, View(), models, credentials)
    if model.routed:
        raise InputError(f"{model} is a router; check the model of each lane.")
    await credentials.access(model)  # fails now if there is no key
    if max_cost is None and model.cost:
        max_cost = DEFAULT_MAX_COST + _longest_reply_cost(model)
    ledger = Ledger.at(new_ledger_path(), Limits(max_cost=max_cost), Path.cwd())
    closing.callback(ledger.close)
    ledger.check_priced(model)
    policy = replace(settings, retry=replace(settings.retry, max_retries=1, wait_out=False))
    secrets = Secrets(credentials, bus.warn)
    gate = Gate(transport, credentials, secrets, ledger, extensions.hooks, policy, bus.emit)
    trials = Trials(gate, model, level)
    bus.subscribe(trials.hear)
    return trials


def _longest_reply_cost(model: Model) -> int:
    """In whole dollars. A server that takes no output limit has this reserved for each request."""
    if model.compat.supports_max_output_tokens:
        return 0
    return math.ceil(model.priced(Usage(output=model.max_tokens)).cost.total)


async def _report(trials: Trials, stdout: Stdout) -> list[str]:
    """Prints each row when it is known, and returns the names of the trials that failed."""
    model, failed = trials.model, []
    stdout.print(one_line(f"Dexter {__version__}, {model}, {model.api}") + "\n")
    stdout.print(_row("Check", "Result", "Seen") + "\n" + _row("-" * 9, "-" * 8, "----"))
    try:
        for name in trials.all:
            outcome = await trials.run(name)
            stdout.print(_row(name, outcome.status, outcome.seen))
            if outcome.status == "failed":
                failed.append(name)
                if name == "streaming":  # so will every other request
                    break
    except LimitReached as error:
        raise LimitReached(f"{error}; run the check with a higher --max-cost") from None
    finally:
        spend = trials.gate.ledger.spend
        counts = f"{plural(spend.requests, 'request')}, {spend.tokens:,} tokens"
        stdout.print(f"\n{counts}, cost {cost_text(spend)}")
    return failed


def _row(name: str, status: str, seen: str) -> str:
    text = one_line(seen, _MAX_SEEN_CHARS).replace("|", r"\|")
    return f"| {name:9} | {status:8} | {text} |"
