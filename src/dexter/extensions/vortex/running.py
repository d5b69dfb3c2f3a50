"""One call of the tool: a run with the session's flags, paid from its ledger."""

from collections import deque
from pathlib import Path

from msgspec.structs import replace

from dexter.agent.tool import ToolContext, ToolError, ToolOutput
from dexter.autonomy.terms import Terms
from dexter.autonomy.trail.lifetime import stoppable, trailing
from dexter.autonomy.trail.voice import TrailedVoice
from dexter.autonomy.vortex.command import vortex
from dexter.autonomy.vortex.finding import Request
from dexter.autonomy.vortex.report import Report
from dexter.extensions.vortex import Arguments
from dexter.guard.limits import Limits
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.parent import Parent
from dexter.swarm.scheduler import CHILD_MODULE
from dexter.system import jsontext
from dexter.system.errors import DexterError, InputError, sentence
from dexter.system.forks import Forks

_KEPT_LINES = 40


async def run_loop(api: ExtensionAPI, args: Arguments, context: ToolContext) -> ToolOutput:
    if api.is_child:
        raise ToolError("Only the user's own session can start a loop; report what you have.")
    if api.session.permissions == "ask":
        raise ToolError(
            "In the mode ask the loop's agents could change nothing; ask the user to choose auto "
            "with /permissions, or to run `dexter vortex`."
        )
    parent, voice = Parent(api.session), _Voice(context)
    reports: list[Report] = []
    try:
        parent.ledger.check_depth()
        request = _request(args, parent)
        await _trailed(request, parent, voice, reports)
    except DexterError as error:
        if not reports:
            raise ToolError(sentence(str(error))) from error
    return ToolOutput(jsontext.dumps(reports[-1]), is_error=reports[-1].status == "failed")


async def _trailed(
    request: Request, parent: Parent, voice: "_Voice", reports: list[Report]
) -> None:
    with trailing() as trail:
        trail.open(
            "vortex", _words(request), Path(request.options.cwd or ".").absolute(), hosted=True
        )

        def show(report: Report) -> None:
            reports.append(report)
            trail.reported(report)

        forks = Forks(CHILD_MODULE)
        await stoppable(vortex(request, forks, TrailedVoice(voice), show, parent.ledger))
        trail.code = 0 if reports[-1].succeeded else DexterError.exit_code


def _words(request: Request) -> list[str]:
    """The run remembers its goal and caps, but not the model and rights that the session gave."""
    options = request.options
    values = {
        "--eval": request.eval,
        "--model": options.model,
        "--permissions": options.permissions,
        "--tools": None if options.tools is None else ",".join(options.tools),
        "--exclude-tools": ",".join(options.exclude_tools) or None,
    }
    flags = [f"{flag}={value}" for flag, value in values.items() if value is not None]
    return ["vortex", *flags, *["--no-sandbox"] * (options.sandbox is False)]


def _request(args: Arguments, parent: Parent) -> Request:
    caps = Limits(max_cost=args.max_cost, max_tokens=args.max_tokens)
    return Request(
        options=replace(parent.unattended(), limits=caps),
        eval=args.eval,
        goal=args.goal.strip() or None,
        target=args.target,
        minimize=args.minimize,
        iterations=args.iterations,
        terms=Terms(check=args.check, protect=tuple(filter(None, args.protect))),
    )


class _Voice:
    """The loop's progress, as the call's output so far."""

    def __init__(self, context: ToolContext) -> None:
        self._update, self._lines = context.update, deque[str](maxlen=_KEPT_LINES)

    def tell(self, line: str) -> None:
        self._lines.append(line)
        self.doing("")

    def doing(self, activity: str) -> None:
        self._update("\n".join([*self._lines, activity]).rstrip())

    def require_answers(self) -> None:
        raise InputError("A loop that a tool starts cannot ask questions.")

    async def ask(self, question: str, default: str) -> str:
        return default
