"""The state that the parts of an agent share: the log, the model and the way to both."""

from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dexter.agent import events, size
from dexter.agent.gate import Gate, output_room
from dexter.agent.session.entries import AnyMessage, CustomMessage, ModelChange, ThinkingLevelChange
from dexter.agent.session.log import SessionLog
from dexter.agent.settings import RetrySettings
from dexter.ai.failures import Fault, ModelError
from dexter.ai.messages import AssistantMessage
from dexter.ai.model import Model, ThinkingLevel
from dexter.ai.prompt import Prompt
from dexter.ai.wire import wire_for

if TYPE_CHECKING:
    from dexter.agent.fallback import Fallback
    from dexter.agent.misses import Misses
    from dexter.agent.routing import Routing

_LEAST_LOWERED_OUTPUT_TOKENS = 1024
"""With less room than this for a reply, it is the prompt that must shrink."""


class Conversation:
    def __init__(self, log: SessionLog, gate: Gate, model: Model, emit: events.Listener) -> None:
        self.log, self.gate, self.model, self.emit = log, gate, model, emit
        self.thinking: ThinkingLevel = "off"
        self.wanted_thinking: ThinkingLevel = "off"
        self.routing: Routing | None = None
        """With one, `model` only stands for the lanes' models."""
        self.fallback: Fallback | None = None
        self.added: list[AnyMessage] = []
        """The messages of the present run."""
        self._misses: Misses | None = None

    @property
    def chosen_models(self) -> list[Model]:
        lanes = self.routing.lanes.values() if self.routing else ()
        return [lane.model for lane in lanes] or [self.model]

    @property
    def real_models(self) -> list[Model]:
        """Those to which a request can go now: the chosen ones, or what stands in for them."""
        return [self.fallback.serving(m) if self.fallback else m for m in self.chosen_models]

    @property
    def window(self) -> int:
        """What the context must fit. A stand-in never widens it, since the chosen model returns."""
        return min(model.context_window for model in (self.model, *self.real_models))

    def prompt_tokens(self) -> int:
        """The most that any of them would count, since each counts in its own way."""
        prompt = self.log.view.prompt
        counters = self.chosen_models if self.routing else []
        return max(size.prompt_tokens(prompt, model) for model in (None, *counters))

    def use(self, model: Model, thinking: ThinkingLevel, routing: "Routing | None" = None) -> None:
        """Choose the model and the nearest thinking level that it has, and record any change."""
        if not routing:
            wire_for(model)
            self.gate.ledger.check_priced(model)
        self.routing, self.wanted_thinking = routing, thinking
        self.model, self.thinking = model, model.supported_level(thinking)
        view = self.log.view
        if view.model != (model.provider, model.id):
            self.log.append(ModelChange(model.provider, model.id))
        if view.thinking_level != self.thinking:
            self.log.append(ThinkingLevelChange(self.thinking))

    async def resolve_lanes(self) -> None:
        """Before anything is fitted to the window, which a change of a lane's model can alter."""
        if routing := self.routing:
            await routing.resolve()
            if routing is self.routing:  # the user may have chosen another model meanwhile
                self.use(routing.model, self.wanted_thinking, routing)

    def add(self, message: AnyMessage) -> None:
        self.emit(events.MessageStart(message))
        self._record(message)

    def nudge(self, text: str) -> None:
        """Tell the model something in the harness's own words."""
        self.add(CustomMessage("dexter.nudge", text, display=False))

    async def ask(self) -> AssistantMessage:
        """The model's next reply, recorded."""
        view = self.log.view
        return await self._ask(view.prompt, is_turn=True, think=not view.thinking_paused)

    async def ask_aside(self, prompt: Prompt) -> AssistantMessage:
        """A reply to a prompt that is no part of the conversation, with the least thinking."""
        return await self._ask(prompt, is_turn=False, think=False)

    async def _ask(self, prompt: Prompt, is_turn: bool, think: bool) -> AssistantMessage:
        first, wanted, lane = self.model, self.wanted_thinking, ""
        if routing := self.routing:
            chosen = await routing.choose("turn" if is_turn else "summary", self.log)
            first, wanted, lane = chosen.model, chosen.thinking or wanted, chosen.name

        def tokens(model: Model) -> int:
            return max(size.prompt_tokens(prompt), size.prompt_tokens(prompt, model) if lane else 0)

        def fits(model: Model) -> bool:
            return model is first or tokens(model) <= model.context_window

        async def send(
            model: Model, level: ThinkingLevel | None = None, retry: RetrySettings | None = None
        ) -> AssistantMessage:
            expected = tokens(model)
            if not fits(model):  # some servers would cut the prompt silently
                said = f"about {expected} tokens, for the {model.context_window} of {model}"
                raise ModelError(said, Fault.OVERFLOW)
            thinking = model.supported_level((level or wanted) if think else "off")
            return await self._send(model, prompt, expected, thinking, is_turn, lane, retry)

        return await (self.fallback.ask(first, send, fits) if self.fallback else send(first))

    async def _send(
        self,
        model: Model,
        prompt: Prompt,
        expected: int,
        thinking: ThinkingLevel,
        is_turn: bool,
        lane: str,
        retry: RetrySettings | None,
    ) -> AssistantMessage:
        """Believes a server that names a smaller window, and lowers an output limit that the server
        counts against it. The limit is halved, because our count of the prompt is a guess."""
        stated = thinking if lane or thinking != self.thinking else None
        record = partial(self._record_reply, stated) if is_turn else None
        session_id, output = self.log.header.id, output_room(model, expected)
        while True:
            try:
                reply = await self.gate.ask(
                    model, prompt, thinking, session_id, output, record, lane, retry
                )
                break
            except ModelError as error:
                if error.fault is not Fault.OVERFLOW:
                    raise
                if error.window and error.window < model.context_window:
                    model = self._narrowed(model, error.window)
                output = min(output // 2, output_room(model, expected))
                if not error.counts_output or output < _LEAST_LOWERED_OUTPUT_TOKENS:
                    raise
        if is_turn:
            self._count_miss(model, routed=bool(lane))
        return reply

    def _narrowed(self, model: Model, window: int) -> Model:
        narrower = replace(model, context_window=window)
        if self.fallback:
            self.fallback.narrow(model, narrower)
        if self.routing:
            self.routing.narrow(model, narrower)
            self.model = self.routing.model
        elif self.model == model:
            self.model = narrower
        return narrower

    def _count_miss(self, model: Model, routed: bool) -> None:
        from dexter.agent.misses import Misses, as_entry

        self._misses = self._misses or Misses(self.log, self.gate.policy.cache_retention)
        refreshed = self.gate.warmer.refreshed.get(str(model), 0) if self.gate.warmer else 0
        if miss := self._misses.of_last_turn(model, routed, refreshed):
            self.gate.ledger.missed(model, miss)
            self.log.append(as_entry(miss))

    def _record_reply(self, thinking: ThinkingLevel | None, reply: AssistantMessage) -> None:
        self._record(replace(reply, thinking_level=thinking))

    def _record(self, message: AnyMessage) -> None:
        self.log.add_message(message)
        self.added.append(message)
        self.emit(events.MessageEnd(message))
