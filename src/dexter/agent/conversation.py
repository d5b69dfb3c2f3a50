"""The state that the parts of an agent share: the log, the model and the way to both."""

from msgspec.structs import replace

from dexter.agent import events, size
from dexter.agent.gate import Gate, Recorder, output_room
from dexter.agent.session.entries import AnyMessage, CustomMessage, ModelChange, ThinkingLevelChange
from dexter.agent.session.log import SessionLog
from dexter.ai.failures import Fault, ModelError
from dexter.ai.messages import AssistantMessage
from dexter.ai.model import Model, ThinkingLevel
from dexter.ai.prompt import Prompt
from dexter.ai.wire import wire_for

_LEAST_LOWERED_OUTPUT_TOKENS = 1024
"""With less room than this for a reply, it is the prompt that must shrink."""


class Conversation:
    def __init__(self, log: SessionLog, gate: Gate, model: Model, emit: events.Listener) -> None:
        self.log, self.gate, self.model, self.emit = log, gate, model, emit
        self.thinking: ThinkingLevel = "off"
        self.added: list[AnyMessage] = []
        """The messages of the present run."""

    def use(self, model: Model, thinking: ThinkingLevel) -> None:
        """Choose the model and the nearest thinking level that it has, and record any change."""
        wire_for(model)
        self.gate.ledger.check_priced(model)
        self.model, self.thinking = model, model.supported_level(thinking)
        view = self.log.view
        if view.model != (model.provider, model.id):
            self.log.append(ModelChange(model.provider, model.id))
        if view.thinking_level != self.thinking:
            self.log.append(ThinkingLevelChange(self.thinking))

    def add(self, message: AnyMessage) -> None:
        self.emit(events.MessageStart(message))
        self._record(message)

    def nudge(self, text: str) -> None:
        """Tell the model something in the harness's own words."""
        self.add(CustomMessage("dexter.nudge", text, display=False))

    async def ask(self) -> AssistantMessage:
        """The model's next reply, recorded."""
        view = self.log.view
        thinking = self.model.supported_level("off") if view.thinking_paused else self.thinking
        return await self._ask(view.prompt, thinking, self._record)

    async def ask_aside(self, prompt: Prompt) -> AssistantMessage:
        """A reply to a prompt that is no part of the conversation, with the least thinking."""
        return await self._ask(prompt, self.model.supported_level("off"), None)

    async def _ask(
        self, prompt: Prompt, thinking: ThinkingLevel, record: Recorder | None
    ) -> AssistantMessage:
        """Believes a server that names a smaller window, and lowers an output limit that the server
        counts against it. The limit is halved, because our count of the prompt is a guess."""
        expected = size.prompt_tokens(prompt)
        output = output_room(self.model, expected)
        while True:
            try:
                session_id = self.log.header.id
                return await self.gate.ask(self.model, prompt, thinking, session_id, output, record)
            except ModelError as error:
                if error.fault is not Fault.OVERFLOW:
                    raise
                if error.window and error.window < self.model.context_window:
                    self.model = replace(self.model, context_window=error.window)
                output = min(output // 2, output_room(self.model, expected))
                if not error.counts_output or output < _LEAST_LOWERED_OUTPUT_TOKENS:
                    raise

    def _record(self, message: AnyMessage) -> None:
        self.log.add_message(message)
        self.added.append(message)
        self.emit(events.MessageEnd(message))
