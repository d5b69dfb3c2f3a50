"""Turning to the user's list of other models while the chosen one is out of service."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent import events
from dexter.agent.gate import pause_seconds
from dexter.agent.settings import RetrySettings
from dexter.ai.failures import Fault, ModelError
from dexter.ai.messages import AssistantMessage
from dexter.ai.model import Model, ThinkingLevel
from dexter.system.clock import epoch_ms
from dexter.system.errors import InputError, LimitReached

FIRST_REST_MS, LONGEST_REST_MS = 300_000, 3_600_000
"""A model that has failed is passed over for the first time, then twice as long, and so on."""

Choice = tuple[Model, ThinkingLevel | None]
"""None follows the level of the first choice."""
Send = Callable[[Model, ThinkingLevel | None, RetrySettings], Awaitable[AssistantMessage]]


class _Trouble(Struct, frozen=True):
    error: ModelError
    time: int
    """Epoch milliseconds, since an outage ends while we are suspended too."""
    rest: int
    capped: bool = False
    """Its request did not fit under a cap."""

    @property
    def passing(self) -> bool:
        return self.error.fault is Fault.TRANSIENT or self.error.resets

    @property
    def useless_until(self) -> float:
        """Before then, asking is pointless even when no other model is left."""
        asked = min((self.error.retry_after or 0) * 1000, LONGEST_REST_MS)
        return self.time + (asked if self.passing else self.rest)

    @property
    def resting(self) -> bool:
        return epoch_ms() < max(self.time + self.rest, self.useless_until)


class Fallback:
    def __init__(
        self, listed: Sequence[Choice], retry: RetrySettings, emit: events.Listener
    ) -> None:
        self._listed, self.retry, self._emit = list(listed), retry, emit
        self._troubles: dict[str, _Trouble] = {}
        self._stand_ins: dict[str, Model] = {}
        """By the name of the model that each stands in for."""

    @property
    def models(self) -> list[Model]:
        return [model for model, _ in self._listed]

    def serving(self, first: Model) -> Model:
        """The model that gets this one's requests at present."""
        return self._stand_ins.get(str(first), first)

    def afresh(self) -> "Fallback":
        """One that knows of no failure. A request under way goes on with this one."""
        return Fallback(self._listed, self.retry, self._emit)

    def narrow(self, model: Model, narrower: Model) -> None:
        """Keep what a server has said of a model's window."""
        self._listed = [(narrower if m == model else m, level) for m, level in self._listed]
        self._stand_ins = {n: narrower if m == model else m for n, m in self._stand_ins.items()}

    def pass_over(self, error: ModelError) -> bool:
        """The prompt cannot be made to fit. Says whether that rules out another stand-in."""
        names = [name for name in map(str, self._stand_ins.values()) if not self._too_small(name)]
        self._troubles |= dict.fromkeys(names, _Trouble(error, epoch_ms(), FIRST_REST_MS))
        return bool(names)

    async def ask(
        self, first: Model, send: Send, fits: Callable[[Model], bool]
    ) -> AssistantMessage:
        """From the first model that is in service. With `waitOut`, as soon as one is."""
        waits = 0
        try:
            while not (reply := await self._round(first, send, fits, waited=waits > 0)):
                troubles = [self._troubles[str(model)] for model, _ in self._choices(first)]
                said = self._all_down(first)
                ends = [trouble.useless_until for trouble in troubles if trouble.passing]
                if not (self.retry.wait_out and ends):
                    troubles[0].error.args = (said,)
                    self._troubles.clear()
                    self._stand_ins.clear()
                    capped = any(trouble.capped for trouble in troubles)
                    raise LimitReached(said) if capped else troubles[0].error
                delay = pause_seconds(self.retry, waits, (min(ends) - epoch_ms()) / 1000)
                waits += 1
                self._emit(events.AutoRetryStart(waits, waits, round(delay * 1000), said))
                await asyncio.sleep(delay)
        except BaseException as error:
            if waits:
                self._emit(events.AutoRetryEnd(False, waits, str(error) or "Stopped"))
            raise
        if waits:
            self._emit(events.AutoRetryEnd(True, waits))
        return reply

    def _choices(self, first: Model) -> list[Choice]:
        return [(first, None), *(c for c in self._listed if str(c[0]) != str(first))]

    def _too_small(self, name: str) -> bool:
        return name in self._troubles and self._troubles[name].error.fault is Fault.OVERFLOW

    async def _round(
        self, first: Model, send: Send, fits: Callable[[Model], bool], waited: bool
    ) -> AssistantMessage | None:
        """Ask each model in turn. Those that have just failed come late, and those that need a
        compaction last, since it cannot be undone."""

        def lateness(choice: Choice) -> tuple[bool, bool]:
            trouble = self._troubles.get(str(choice[0]))
            return not fits(choice[0]), trouble is not None and trouble.resting

        usual = replace(
            self.retry, enabled=self.retry.enabled or self.retry.wait_out, wait_out=False
        )
        for model, level in sorted(self._choices(first), key=lateness):
            known = self._troubles.get(str(model))
            if known and epoch_ms() < known.useless_until and self.retry.wait_out:
                continue
            if model is not first and not known:
                self._turn_to(model, first)
            try:
                reply = await send(model, level, replace(usual, max_retries=0) if known else usual)
            except (ModelError, InputError, LimitReached) as raised:
                error = (
                    raised
                    if isinstance(raised, ModelError)
                    else ModelError(str(raised), Fault.FATAL)
                )
                # A stand-in that cannot be used must not end a run that could have waited.
                hopeless = error.fault is Fault.OVERFLOW and self._too_small(str(model))
                refused = model is not first and (error.fault is Fault.FATAL or hopeless)
                if not (error.fault is Fault.TRANSIENT or error.quota or refused):
                    if error.fault is not Fault.FATAL:  # a repair must suit this model
                        self._answers(model, first)
                    raise
                rest = known.rest * (1 if waited else 2) if known else FIRST_REST_MS
                self._troubles[str(model)] = _Trouble(
                    error, epoch_ms(), min(rest, LONGEST_REST_MS), isinstance(raised, LimitReached)
                )
            else:
                self._answers(model, first)
                return reply
        return None

    def _answers(self, model: Model, first: Model) -> None:
        self._troubles.pop(str(model), None)
        self._turn_to(model, first)

    def _turn_to(self, model: Model, first: Model) -> None:
        before = self.serving(first)
        if str(model) == str(before):
            return
        if model is first:
            del self._stand_ins[str(first)]
            self._emit(events.Notice(f"{first} answers again, so {before} is no longer used."))
            return
        self._stand_ins[str(first)] = model
        cause = before if str(before) in self._troubles else first
        blind = ", which sees no images" * ("image" in first.input and "image" not in model.input)
        why = self._troubles[str(cause)].error
        self._emit(events.Notice(f"{cause} failed ({why}); falling back to {model}{blind}."))

    def _all_down(self, first: Model) -> str:
        names = dict.fromkeys(str(model) for model, _ in self._choices(first))
        own, *others = ((name, self._troubles[name].error) for name in names)
        return "".join([str(own[1]), *(f"; {name} failed too ({why})" for name, why in others)])
