"""The state that the parts of an agent share: the log, the model and the way to both."""

from msgspec.structs import replace

from dexter.agent import events
from dexter.agent.gate import Gate
from dexter.agent.session.entries import AnyMessage, CustomMessage, ModelChange, ThinkingLevelChange
from dexter.agent.session.log import SessionLog
from dexter.ai.messages import AssistantMessage
from dexter.ai.model import Model, ThinkingLevel
from dexter.ai.prompt import Prompt
from dexter.ai.wire import wire_for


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

    def learn_window(self, tokens: int | None) -> bool:
        """Believe a server that names a smaller window than we knew."""
        smaller = tokens is not None and 0 < tokens < self.model.context_window
        if smaller:
            self.model = replace(self.model, context_window=tokens)
        return smaller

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
        return await self.gate.ask(
            self.model, view.prompt, thinking, self.log.header.id, self._record
        )

    async def ask_aside(self, prompt: Prompt) -> AssistantMessage:
        """A reply to a prompt that is no part of the conversation, with the least thinking."""
        thinking = self.model.supported_level("off")
        return await self.gate.ask(self.model, prompt, thinking, self.log.header.id)

    def _record(self, message: AnyMessage) -> None:
        self.log.add_message(message)
        self.added.append(message)
        self.emit(events.MessageEnd(message))
