"""Getting a reply despite a server that rejects the prompt. Each repair is tried once and kept."""

from collections import Counter

from msgspec.structs import replace

from dexter.agent import events, size
from dexter.agent.compaction import Compactor
from dexter.agent.conversation import Conversation
from dexter.agent.session.entries import (
    THINKING_DROPPED,
    THINKING_PAUSED,
    ContextEdit,
    Custom,
    Replacement,
)
from dexter.ai.failures import Fault, ModelError
from dexter.ai.messages import AssistantMessage, Image, Text, Thinking, blocks_of
from dexter.ai.prompt import Prompt, opens_exchange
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
        self._last_count = 0

    async def next_reply(self) -> AssistantMessage:
        conversation = self._conversation
        await conversation.resolve_lanes()
        await self._compactor.before_request()
        tries: Counter[tuple[Fault, str]] = Counter()
        while True:
            sent = size.prompt_tokens(conversation.log.view.prompt)
            try:
                reply = await conversation.ask()
            except ModelError as error:
                # A model that stands in for another may need the same repair again.
                tried = error.fault, ", ".join(map(str, conversation.real_models))
                tries[tried] += 1
                if tries[tried] > _TRIES.get(error.fault, 1) or not await self._repair(error):
                    fallback = conversation.fallback
                    if error.fault is Fault.OVERFLOW and fallback and fallback.pass_over(error):
                        continue
                    if error.fault in (Fault.OVERFLOW, Fault.TOO_LARGE):
                        target = conversation.model if conversation.routing else tried[1]
                        raise DexterError(
                            f"The prompt does not fit {target} ({error}); send less "
                            "or choose a model with a larger window"
                        ) from error
                    raise
            else:
                self._check_not_cut(reply, sent)
                return reply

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
        """`sent` builds on the server's last count, so it hides a cut that came by small steps.
        Such a cut shows in a count that stops growing, and only then is the prompt measured."""
        counted, last = reply.usage.prompt, self._last_count
        self._last_count = counted
        suspect = counted <= last or counted < sent / _CUT_FACTOR
        if self._warned_of_cut or counted < _SMALLEST_WINDOW_TOKENS or not suspect:
            return
        sent = _text_tokens(self._conversation.log.view.prompt)
        if counted < sent / _CUT_FACTOR:
            self._warned_of_cut = True
            self._conversation.emit(
                events.Notice(
                    f"The server counted {counted} tokens of about {sent}, so it may be cutting "
                    "the prompt; raise its window (Ollama: OLLAMA_CONTEXT_LENGTH) or set "
                    "`contextWindow` in models.json."
                )
            )


def _text_tokens(prompt: Prompt) -> int:
    """Of all but the last reply. Servers count images and old thinking each in their own way."""
    texts = (
        replace(m, content=tuple(b for b in blocks_of(m) if not isinstance(b, Image | Thinking)))
        for m in prompt.messages[:-1]
    )
    return size.preamble_tokens(prompt) + sum(map(size.message_tokens, texts))


def _is_image(block: object) -> bool:
    return isinstance(block, Image)
