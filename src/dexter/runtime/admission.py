"""What stands between a tool call and its running: the verdict, the user's word, a checkpoint."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from dexter.agent.tool import Tool, ToolContext, ToolError
from dexter.guard.effects import Effect, Operates, Reads
from dexter.guard.permissions import Concern, Permissions, Verdict
from dexter.guard.withholding import screen_for
from dexter.runtime.checkpoints import Checkpoints
from dexter.runtime.screens import Screen
from dexter.runtime.settings import save_allow_rules
from dexter.runtime.ui import UI, Approval
from dexter.system import jsontext
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.machine import LOCAL
from dexter.system.paths import Place
from dexter.system.text import visible

if TYPE_CHECKING:
    from dexter.runtime.remote_side import RemoteSide

NO, YES, FOR_SESSION, ALWAYS = "No", "Yes", "Yes, and for this session:", "Yes, and always:"
_MAX_REASONS = 8
_NO_DETOUR = "Do not reach the same end another way. Go on without it, or tell the user."


class Permit(Protocol):
    async def __call__(self, *effects: Effect) -> None:
        """Raises `ToolError` unless they are allowed or approved."""


class Admission:
    def __init__(
        self,
        permissions: Permissions,
        checkpoints: Checkpoints,
        cwd: Path,
        ui: UI,
        warn: Callable[[str], None],
        remote_side: "RemoteSide | None" = None,
    ) -> None:
        """`permissions` judge what happens on this machine, and hold the mode."""
        self._remote_side = remote_side
        self.permissions, self._checkpoints = permissions, checkpoints
        self._cwd, self._ui, self._warn = cwd, ui, warn
        self._asking = asyncio.Lock()

    @property
    def allowed(self) -> tuple[str, ...]:
        """The allow rules, with those that the user has added since the start."""
        there = self._remote_side.permissions.allowed if self._remote_side else ()
        return tuple(dict.fromkeys([*self.permissions.allowed, *there]))

    @asynccontextmanager
    async def admitted(
        self, tool: Tool, arguments: Any, read_only: bool, call_id: str
    ) -> AsyncIterator[Screen]:
        """The call is judged again after each wait, since files may have moved meanwhile."""
        approved: set[Concern] = set()
        saved = False
        with ExitStack() as after:
            while True:
                effects, judge = await self._case(tool, arguments)
                verdict = await judge.judge(tool.name, effects, read_only=read_only)
                if pending := [concern for concern in verdict.concerns if concern not in approved]:
                    given = msgspec.to_builtins(arguments)
                    await self._settle(call_id, tool.name, given, pending, judge)
                    approved.update(pending)
                    continue
                if saved or not verdict.changes:
                    break
                saved = True
                after.callback(self._checkpoints.after_change)
                if not await self._checkpoints.before_change(risky=_risky(verdict)):
                    break
            reads = any(isinstance(effect, Reads) for effect in verdict.effects)
            machine = judge.places.machine if reads else LOCAL
            passing = screen_for(verdict.effects, judge.places.cwd, judge.may_read, machine)
            yield after.enter_context(closing(Screen(passing, machine)))

    def permit_for(self, tool: str, arguments: object, context: ToolContext) -> Permit:
        """For a running call that learns what it must do as it goes, as from a redirect. These
        effects must change no file. Only a deed is asked about twice in one call."""
        approved: set[Concern] = set()

        async def permit(*effects: Effect) -> None:
            async with self._asking:
                concerns = self.permissions.judge_more(tool, effects, read_only=context._read_only)
                if pending := [concern for concern in concerns if concern not in approved]:
                    given = msgspec.to_builtins(arguments)
                    await self._settle(context.call_id, tool, given, pending, self.permissions)
                    if not any(isinstance(one, Operates) and one.deed for one in effects):
                        approved.update(pending)

        return permit

    async def admit_attachments(self, paths: Iterable[Path]) -> None:
        verdict = await self.permissions.judge("read", [Reads(path) for path in paths])
        if not (concerns := verdict.concerns):
            return
        if any(concern.denied for concern in concerns):
            raise InputError(f"The prompt is not sent. {_reasons(concerns)}")
        if not self._ui.interactive:
            raise InputError(f"The prompt is not sent. {_reasons(concerns)} {_remedy(concerns)}")
        if not await self._approves("Send the attached files?", None, concerns, self.permissions):
            raise InputError("The prompt is not sent; take the @file out of it.")

    async def _case(
        self, tool: Tool, arguments: Any
    ) -> tuple[Iterable[Effect] | None, Permissions]:
        """What the call will do, and the judge of the machine on which it will."""
        if not (remote_side := self._remote_side):
            return self._effects(tool, arguments), self.permissions
        declared = partial(self._effects, tool, arguments)
        effects, there = await remote_side.effects(tool, arguments, declared)
        remote_side.permissions.mode = self.permissions.mode
        return effects, remote_side.permissions if there else self.permissions

    def _effects(self, tool: Tool, arguments: Any) -> Iterable[Effect] | None:
        if tool.effects:
            return tool.effects(arguments, self._cwd)
        return () if tool.read_only else None

    async def _settle(
        self,
        call_id: str,
        tool: str,
        arguments: JsonObject,
        concerns: Sequence[Concern],
        judge: Permissions,
    ) -> None:
        if denied := [concern for concern in concerns if concern.denied]:
            raise ToolError(f"Not run. {_reasons(denied)} {_NO_DETOUR}")
        reasons = _reasons(concerns)
        if not (self._ui.interactive or self._ui._attended):
            remedy = _remedy(concerns)
            if judge.places.machine.host and _rules(concerns):
                remedy += " That rule then holds on every machine."
            self._warn(visible(f"A call was refused. {reasons} {remedy}"))
            raise ToolError(f"Not run: nobody is here to approve it. {reasons} {_NO_DETOUR}")
        call = Approval(call_id, tool, arguments, visible(reasons))
        if not (approved := await self._approves(f"Allow {tool}?", call, concerns, judge)):
            unanswered = approved is None and not self._ui.interactive
            why = "nobody answered the request for approval" if unanswered else "the user declined"
            raise ToolError(f"Not run: {why}. {reasons} {_NO_DETOUR}")

    async def _approves(
        self, question: str, call: Approval | None, concerns: Sequence[Concern], judge: Permissions
    ) -> bool | None:
        """None if there is no answer. `No` comes first, since the user may be about to press Enter
        for another reason."""
        rules = _rules(concerns)
        listed = visible(", ".join(rules)).replace("\n", "\\n")
        lasting = [f"{FOR_SESSION} {listed}", f"{ALWAYS} {listed}"] if rules else []
        if (machine := judge.places.machine).host:  # a saved rule would hold on every machine
            question, lasting = f"{question.removesuffix('?')} on {machine.host}?", lasting[:1]
        shown = spelled_out(call.arguments) if call else ""
        indented = [f"  {line}" for line in shown.split("\n") if shown]
        title = "\n".join([question, _reasons(concerns).replace("\n", "\\n"), *indented])
        ask = partial(self._ui._approve, call) if call else self._ui.select
        answer = await ask(visible(title), [NO, YES, *lasting])
        if answer in lasting:
            for rule in rules:
                await machine.consult(judge.allowed.add, rule)
        if answer in lasting[1:]:
            try:
                save_allow_rules(rules)
            except (InputError, OSError) as error:
                self._warn(f"The rule holds for this session only: {error}")
        return None if answer is None else answer in (YES, *lasting)


def _risky(verdict: Verdict) -> bool:
    """It may destroy work, even if the mode or a rule lets it run unasked."""
    return any(getattr(effect, "risk", "") for effect in verdict.effects) or any(
        concern.rule is None for concern in verdict.concerns
    )


def _reasons(concerns: Sequence[Concern]) -> str:
    more = len(concerns) - _MAX_REASONS
    reasons = [f"{concern.reason}." for concern in concerns[:_MAX_REASONS]]
    return " ".join(reasons + [f"And {more} more."] * (more > 0))


def _rules(concerns: Sequence[Concern]) -> list[str]:
    """Those that together lift all the concerns. None, if they are too many to read."""
    rules = list(dict.fromkeys(concern.rule for concern in concerns))
    return [] if None in rules or len(rules) > _MAX_REASONS else [rule for rule in rules if rule]


def _remedy(concerns: Sequence[Concern]) -> str:
    if rules := _rules(concerns):
        quoted = ", ".join(map(jsontext.dumps, rules))
        return f"To allow it, add {quoted} to permissions.allow in {Place.SETTINGS.path}."
    return "No allow rule covers this; approve it in the terminal UI, or do it yourself."


def spelled_out(arguments: JsonObject) -> str:
    """All that the model gave, in full."""
    given = {name: value for name, value in arguments.items() if value}
    if given.keys() == {"command"}:
        return str(given["command"])
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else jsontext.dumps(value)}"
        for name, value in given.items()
    )
