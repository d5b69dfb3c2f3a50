"""Making room in the window: first mask old tool output, then summarise.

Both steps only append records, so the original messages stay in the session file.
"""

from collections.abc import Callable

from dexter.agent import events, hooks, size
from dexter.agent.conversation import Conversation
from dexter.agent.policy import CompactionPolicy
from dexter.agent.session.entries import Compaction, ContextEdit, Entry, MessageEntry, Replacement
from dexter.agent.session.view import Preamble, summary_message
from dexter.agent.summary import SummaryFailed, summarise
from dexter.ai.messages import Text, ToolResultMessage, UserMessage, blocks_of, text_of
from dexter.ai.model import Model
from dexter.ai.prompt import opens_exchange
from dexter.system.errors import DexterError, LimitReached

MAX_FAILURES = 3
MASK = "(Old output, removed to make room. Repeat the call if you need it.)"
_WORTH_MASKING_TOKENS = 64
_MASKING_SUFFICES = 0.6
"""Of the threshold. Above it, masking would soon be due again, and each time costs the cache."""
_USER_WORDS_SHARE = 0.5
"""Of the room for messages: what the user's own words may take after a summary."""
_SMALL_WINDOW_SHARE = 4
"""The reserve and the recent part each take at most a quarter of the window."""


class Compactor:
    def __init__(
        self,
        conversation: Conversation,
        policy: CompactionPolicy,
        interceptors: hooks.Hooks,
        reload: Callable[[Preamble], Preamble],
    ) -> None:
        self._conversation, self._policy, self._hooks = conversation, policy, interceptors
        self._reload = reload
        self._failures = 0

    @property
    def threshold(self) -> int:
        return self.threshold_for(self._conversation.model)

    def threshold_for(self, model: Model) -> int:
        window = model.context_window
        return window - min(self._policy.reserve_tokens, window // _SMALL_WINDOW_SHARE)

    async def before_request(self) -> None:
        """Compact if the prompt is near the window. A failure is not fatal until it repeats."""
        view = self._conversation.log.view
        if not self._policy.enabled or size.prompt_tokens(view.prompt) <= self.threshold:
            self._failures = 0
            return
        if self._failures >= MAX_FAILURES:
            self._failures = 0
            raise DexterError(
                f"The context is still too large after {MAX_FAILURES} compactions; start a new "
                "session or choose a model with a larger window"
            )
        if self._has_history():
            await self.compact("threshold")
            self._failures += size.prompt_tokens(view.prompt) > self.threshold

    async def after_overflow(self) -> bool:
        """Say whether the prompt shrank."""
        return self._policy.enabled and self._has_history() and await self.compact("overflow")

    async def compact(self, reason: events.CompactionReason, focus: str = "") -> bool:
        emit, view = self._conversation.emit, self._conversation.log.view
        before = size.prompt_tokens(view.prompt)
        if reason == "overflow":
            before = max(before, self._conversation.model.context_window)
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

    def _has_history(self) -> bool:
        return any(map(opens_exchange, self._conversation.log.view.messages))

    def _estimate(self) -> int:
        prompt = self._conversation.log.view.prompt
        return size.preamble_tokens(prompt) + sum(map(size.message_tokens, prompt.messages))

    def _cut(self, scale: float) -> int:
        """Where the recent part starts: at a reply or a user's message, never at a result."""
        messages = self._conversation.log.view.messages
        window = self._conversation.model.context_window
        keep = min(self._policy.keep_recent_tokens, window // _SMALL_WINDOW_SHARE) / scale
        cut, total, answered = len(messages), 0, False
        for index in reversed(range(1, len(messages))):
            message = messages[index]
            total += size.message_tokens(message)
            answered |= opens_exchange(message) or isinstance(message, ToolResultMessage)
            if total > keep and answered:  # what the user has just asked always stays
                break
            if opens_exchange(message) or isinstance(message, UserMessage):
                cut = index
        return cut

    def _mask(self, cut: int) -> int:
        log = self._conversation.log
        messages = log.view.messages
        replies = [index for index, message in enumerate(messages) if opens_exchange(message)]
        seen = min(cut, replies[-1] if replies else 0)  # the last results are still unread
        edits = [
            ContextEdit(source.id, Replacement((Text(MASK),)))
            for source, message in zip(log.view.sources[:seen], messages, strict=False)
            if isinstance(message, ToolResultMessage)
            and size.message_tokens(message) > _WORTH_MASKING_TOKENS
        ]
        log.append(*edits)
        return len(edits)

    async def _summarise(self, cut: int, tokens_before: int, scale: float, focus: str) -> str:
        log = self._conversation.log
        view = log.view
        earlier = view.sources[0] if isinstance(view.sources[0], Compaction) else None
        # The summary is written from the originals, not from their masks.
        old = [
            source.message
            if isinstance(source, MessageEntry) and isinstance(source.message, ToolResultMessage)
            else message
            for source, message in zip(view.sources[:cut], view.messages, strict=False)
            if source is not earlier
        ]
        if not any(map(opens_exchange, old)):
            raise SummaryFailed("there is nothing old enough to summarise")
        notes = (await self._hooks.run(hooks.BeforeCompact(old))).summary
        notes = notes or await summarise(self._conversation, old, _notes_of(earlier), focus)
        first_kept = view.sources[cut].id if cut < len(view.sources) else ""
        room = self.threshold / scale - size.preamble_tokens(view.prompt)
        summary = self._user_words(first_kept, room * _USER_WORDS_SHARE) + notes
        if size.message_tokens(summary_message(summary)) >= sum(
            map(size.message_tokens, view.messages[:cut])
        ):
            raise SummaryFailed("the summary is no shorter than what it would replace")
        checkpoint = Preamble().patch_to(self._reload(view.preamble))
        log.append(Compaction(summary, first_kept, tokens_before, checkpoint, {"notes": notes}))
        return summary

    def _user_words(self, first_kept: str, budget: float) -> str:
        """Every message of the user's before the cut. Past the budget, short ones come first,
        since rules such as "do not push" are short and pasted material is long."""
        log = self._conversation.log
        said: list[str] = []
        for entry in log.branch():
            if entry.id == first_kept:
                break
            if text := _users_text(entry):
                said.append(text)
        kept = set()
        for index in sorted(range(len(said)), key=lambda n: (len(said[n]), -n)):
            if (budget := budget - size.text_tokens(said[index]) - size.MESSAGE_TOKENS) >= 0:
                kept.add(index)
        quoted = [f"<user>\n{said[index]}\n</user>\n" for index in sorted(kept)]
        if left_out := len(said) - len(kept):
            where = f" They are in {log.path}." if log.path else ""
            quoted.append(f"({left_out} long messages no longer fit.{where})\n")
            notice = f"{left_out} of your longest messages no longer fit and were only summarised."
            self._conversation.emit(events.Notice(notice))
        return f"# The user's messages, word for word\n{''.join(quoted)}\n# Notes\n"


def _users_text(entry: Entry) -> str:
    if isinstance(entry, MessageEntry) and isinstance(entry.message, UserMessage):
        return text_of(blocks_of(entry.message))
    return ""


def _notes_of(entry: Compaction | None) -> str:
    """An earlier summary without the user's words, which are quoted afresh."""
    if entry is None:
        return ""
    notes = entry.details.get("notes") if isinstance(entry.details, dict) else None
    return notes if isinstance(notes, str) else entry.summary
