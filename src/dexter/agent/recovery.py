"""Getting a reply despite a server that rejects the prompt. Each repair is tried once and kept."""

from collections import Counter

from dexter.agent import events, size
from dexter.agent.compaction import Compactor
from dexter.agent.conversation import Conversation
from dexter.agent.gate import output_room
from dexter.agent.session.entries import (
    THINKING_DROPPED,
    THINKING_PAUSED,
    ContextEdit,
    Custom,
    Replacement,
)
from dexter.ai.failures import Fault, ModelError
from dexter.ai.messages import AssistantMessage, Image, Text, blocks_of
from dexter.ai.prompt import opens_exchange
from dexter.system.errors import DexterError

_TRIES = {Fault.SLIP: 2, Fault.IMAGE: 2, Fault.TOO_LARGE: 2}
_REJECTED_IMAGE = Text("(an image, removed because the server rejected it)")
_SMALLEST_WINDOW_TOKENS = 1000
_CUT_FACTOR = 2
"""A server that counts this many times fewer tokens than we sent has cut the prompt."""


class Recovery:
    def __init__(self, conversation: Conversation, compactor: Compactor) -> None:
        self._conversation, self._compactor = conversation, compactor
        self._warned_of_cut = False

    async def next_reply(self) -> AssistantMessage:
        conversation = self._conversation
        await self._compactor.before_request()
        tries: Counter[Fault] = Counter()
        while True:
            sent = size.prompt_tokens(conversation.log.view.prompt)
            try:
                reply = await conversation.ask()
            except ModelError as error:
                if self._lower_output(error, sent):
                    continue
                tries[error.fault] += 1
                if tries[error.fault] > _TRIES.get(error.fault, 1) or not await self._repair(error):
                    if error.fault in (Fault.OVERFLOW, Fault.TOO_LARGE):
                        raise DexterError(
                            f"The prompt does not fit {conversation.model} ({error}); send less "
                            "or choose a model with a larger window"
                        ) from error
                    raise
            else:
                self._check_not_cut(reply, sent)
                return reply

    def _lower_output(self, error: ModelError, sent: int) -> bool:
        """Some servers count the output limit against the window, and then less of it is enough."""
        conversation = self._conversation
        asked = output_room(conversation.model, sent)
        if error.fault is not Fault.OVERFLOW or not conversation.learn_window(error.window):
            return False
        return sent <= self._compactor.threshold and output_room(conversation.model, sent) < asked

    async def _repair(self, error: ModelError) -> bool:
        conversation = self._conversation
        match error.fault:
            case Fault.OVERFLOW:
                return await self._compactor.after_overflow()
            case Fault.TOO_LARGE:
                return self._remove_images(error) or await self._compactor.after_overflow()
            case Fault.IMAGE:
                return self._remove_images(error)
            case Fault.SIGNATURE | Fault.THINKING_MISSING:
                dropped = error.fault is Fault.SIGNATURE
                conversation.log.append(Custom(THINKING_DROPPED if dropped else THINKING_PAUSED))
                conversation.emit(events.Notice(f"Retrying without earlier thinking ({error})."))
                return True
            case Fault.SLIP:
                conversation.nudge(f"Your last reply could not be parsed; try again. {error}")
                return True
            case Fault.TRANSIENT | Fault.FATAL:
                return False

    def _remove_images(self, error: ModelError) -> bool:
        """Replace the images that no request has carried yet, or else all of them."""
        log = self._conversation.log
        messages = log.view.messages
        holders = [n for n, m in enumerate(messages) if any(map(_is_image, blocks_of(m)))]
        last_reply = max((n for n, m in enumerate(messages) if opens_exchange(m)), default=0)
        edits = [
            ContextEdit(
                log.view.sources[n].id,
                Replacement(
                    tuple(_REJECTED_IMAGE if _is_image(b) else b for b in blocks_of(messages[n]))
                ),
            )
            for n in [n for n in holders if n >= last_reply] or holders
        ]
        if edits:
            log.append(*edits)
            self._conversation.emit(events.Notice(f"Retrying without an image ({error})."))
        return bool(edits)

    def _check_not_cut(self, reply: AssistantMessage, sent: int) -> None:
        counted = reply.usage.prompt
        if _SMALLEST_WINDOW_TOKENS <= counted < sent / _CUT_FACTOR and not self._warned_of_cut:
            self._warned_of_cut = True
            self._conversation.emit(
                events.Notice(
                    f"The server counted {counted} tokens of about {sent}, so it may be cutting "
                    "the prompt; raise its window (Ollama: OLLAMA_CONTEXT_LENGTH) or set "
                    "`contextWindow` in models.json."
                )
            )


def _is_image(block: object) -> bool:
    return isinstance(block, Image)
