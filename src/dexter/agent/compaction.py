"""Making room in the window: first mask old tool output, then summarise.

Both steps only append records, so the original messages stay in the session file.
"""

from collections.abc import Callable, Iterable

from dexter.agent import events, hooks, size, skill_text
from dexter.agent.conversation import Conversation
from dexter.agent.session.entries import Compaction, ContextEdit, Entry, MessageEntry, Replacement
from dexter.agent.session.view import Preamble, summary_message
from dexter.agent.settings import CompactionSettings
from dexter.agent.summary import SummaryFailed, is_users, summarise, users_words
from dexter.ai.messages import AssistantMessage, Message, Text, ToolResultMessage, UserMessage
from dexter.ai.prompt import opens_exchange
from dexter.system.errors import DexterError, LimitReached
from dexter.system.text import well_formed

MAX_FAILURES = 3
MASK = (Text("(Old output, removed to make room.)"),)
_WORTH_MASKING_TOKENS = 64
_MASKING_SUFFICES = 0.6
"""Of the threshold. Above it, masking would soon be due again, and each time costs the cache."""
_USER_WORDS_SHARE = 0.5
"""Of the room that the recent part leaves: what the user's own words may take."""
_USER_WORDS_LEAST_TOKENS = 600
"""However small the room, the task itself must survive."""
_LAST_EXCHANGE_SHARE = 0.5
"""Of the room for messages. Up to this size the last exchange stays: its results are unread."""
_SMALL_WINDOW_SHARE = 4
"""The reserve and the recent part each take at most a quarter of the window."""


class Compactor:
    def __init__(
        self,
        conversation: Conversation,
        policy: CompactionSettings,
        interceptors: hooks.Hooks,
        reload: Callable[[Preamble], Preamble],
    ) -> None:
        self._conversation, self.policy, self._hooks = conversation, policy, interceptors
        self._reload = reload
        self._attempts = 0
        """Compactions since a request was last within the threshold."""

    @property
    def threshold(self) -> int:
        return self.threshold_for(self._conversation.window)

    def threshold_for(self, window: int) -> int:
        return window - min(self.policy.reserve_tokens, window // _SMALL_WINDOW_SHARE)

    async def before_request(self) -> None:
        """Compact if the prompt is near the window. A failure is not fatal until it repeats."""
        if not self.policy.enabled or self._conversation.prompt_tokens() <= self.threshold:
            self._attempts = 0
            return
        if self._last_request_fitted():
            self._attempts = 0
        if self._attempts >= MAX_FAILURES:
            self._attempts = 0
            raise DexterError(
                f"The context is still too large after {MAX_FAILURES} compactions; start a new "
                "session or choose a model with a larger window"
            )
        if self._has_history():
            self._attempts += 1
            await self.compact("threshold")

    async def after_overflow(self) -> bool:
        """Say whether the prompt shrank."""
        return self.policy.enabled and self._has_history() and await self.compact("overflow")

    async def compact(self, reason: events.CompactionReason, focus: str = "") -> bool:
        emit, view = self._conversation.emit, self._conversation.log.view
        before = self._conversation.prompt_tokens()
        if reason == "overflow":
            before = max(before, self._conversation.window)
        # The server's count corrects our estimates, which dense text can fool.
        scale = max(1.0, before / self._estimate())
        cut = self._cut(scale)
        emit(events.CompactionStart(reason))
        masked, summary, failure = 0, "", None
        try:
            masked = self._mask(cut)
            enough = self._estimate() * scale <= self.threshold * _MASKING_SUFFICES
            if reason == "manual" or not (masked and enough):
                summary = await self._summarise(cut, before, scale, focus)
        except SummaryFailed as error:
            failure = f"Compaction failed: {error}."
        except BaseException as error:
            stopped = isinstance(error, LimitReached) or not isinstance(error, Exception)
            emit(
                events.CompactionEnd(reason, stopped, False, None, None if stopped else str(error))
            )
            raise
        shrank = bool(masked or summary)
        kept = view.sources[1:2] if summary else view.sources[:1]
        result = events.CompactionResult(
            summary,
            (kept or view.sources)[0].id,
            before,
            round(self._estimate() * scale),
            {"maskedResults": masked},
        )
        will_retry = shrank and reason == "overflow"
        emit(events.CompactionEnd(reason, False, will_retry, result if shrank else None, failure))
        return shrank

    def _last_request_fitted(self) -> bool:
        """By the server's count. Our estimate could call every compaction a success."""
        replies = (
            message
            for message in reversed(self._conversation.log.view.messages)
            if isinstance(message, AssistantMessage) and message.usable
        )
        return next((reply.usage.prompt <= self.threshold for reply in replies), False)

    def _has_history(self) -> bool:
        return self._newest() > 0

    def _newest(self) -> int:
        """Where the last reply is, or the user's last message if that came later."""
        view = self._conversation.log.view
        places = reversed(range(len(view.messages)))
        return next(
            (n for n in places if opens_exchange(view.messages[n]) or is_users(view.sources[n])), 0
        )

    def _estimate(self) -> int:
        prompt = self._conversation.log.view.prompt
        return size.preamble_tokens(prompt) + _tokens(prompt.messages)

    def _room(self, scale: float) -> float:
        """For messages, in estimated tokens."""
        return self.threshold / scale - size.preamble_tokens(self._conversation.log.view.prompt)

    def _cut(self, scale: float) -> int:
        """Where the recent part starts: at a reply or a user's message, never at a result."""
        view = self._conversation.log.view
        messages, cut = view.messages, self._newest()
        total = _tokens(messages[cut:])
        # What the user has just asked stays at any size.
        if not is_users(view.sources[cut]) and total > self._room(scale) * _LAST_EXCHANGE_SHARE:
            return len(messages)
        window = self._conversation.window
        keep = min(self.policy.keep_recent_tokens, window // _SMALL_WINDOW_SHARE) / scale
        for index in reversed(range(1, cut)):
            if (total := total + size.message_tokens(messages[index])) > keep:
                break
            if opens_exchange(messages[index]) or isinstance(messages[index], UserMessage):
                cut = index
        return cut

    def _mask(self, cut: int) -> int:
        log = self._conversation.log
        seen = min(cut, self._newest())
        edits = [
            ContextEdit(source.id, Replacement(MASK))
            for source, message in zip(log.view.sources[:seen], log.view.messages, strict=False)
            if isinstance(message, ToolResultMessage)
            and size.message_tokens(message) > _WORTH_MASKING_TOKENS
            and not skill_text.holds_skill(message)
        ]
        if edits:
            log.append(*edits)
        return len(edits)

    async def _summarise(self, cut: int, tokens_before: int, scale: float, focus: str) -> str:
        conversation, log = self._conversation, self._conversation.log
        view = log.view
        first_kept = view.sources[cut].id if cut < len(view.sources) else ""
        budget = (self._room(scale) - _tokens(view.messages[cut:])) * _USER_WORDS_SHARE
        quoted, lost = users_words(log.branch(), first_kept, max(budget, _USER_WORDS_LEAST_TOKENS))
        if lost:
            where = f"; they are whole in {log.path}" if log.path else ""
            quoted += f"({lost} long message(s) had to be cut or left out{where}.)\n"
        words = f"# The user's messages, word for word\n{quoted}\n# Notes\n"
        replaced = _tokens(view.messages[:cut])
        if size.message_tokens(summary_message(words)) >= replaced:
            raise SummaryFailed("there is too little that is old enough to summarise")
        earlier = view.sources[0] if isinstance(view.sources[0], Compaction) else None
        old = list(map(_unmasked, view.sources[:cut], view.messages))[bool(earlier) :]
        hook = await self._hooks.run(hooks.BeforeCompact(old))
        notes = well_formed(hook.summary or "").strip()
        window = conversation.window / scale
        notes = notes or await summarise(conversation, old, _notes_of(earlier), focus, window)
        summary = words + notes + (f"\n\n{well_formed(hook.message)}" if hook.message else "")
        if size.message_tokens(summary_message(summary)) >= replaced:
            raise SummaryFailed("the summary is no shorter than what it would replace")
        checkpoint = Preamble().patch_to(self._reload(view.preamble))
        log.append(Compaction(summary, first_kept, tokens_before, checkpoint, {"notes": notes}))
        if lost:
            conversation.emit(
                events.Notice(f"{lost} of your longest messages no longer fit word for word.")
            )
        return summary


def _tokens(messages: Iterable[Message]) -> int:
    return sum(map(size.message_tokens, messages))


def _unmasked(source: Entry, shown: Message) -> Message:
    """Notes are written from what a mask hides. Any other edit may be a redaction, and stands."""
    original = source.message if isinstance(source, MessageEntry) else None
    return original if isinstance(original, ToolResultMessage) and shown.content == MASK else shown


def _notes_of(entry: Compaction | None) -> str:
    """An earlier summary without the user's words, which are quoted afresh."""
    if entry is None:
        return ""
    notes = entry.details.get("notes") if isinstance(entry.details, dict) else None
    return notes if isinstance(notes, str) else entry.summary
