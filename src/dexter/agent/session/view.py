"""What a model sees of one branch of the tree."""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.session.entries import (
    THINKING_DROPPED,
    THINKING_PAUSED,
    BashExecutionMessage,
    BranchSummary,
    Compaction,
    ContextEdit,
    Custom,
    CustomMessage,
    CustomMessageEntry,
    Entry,
    MessageEntry,
    ModelChange,
    SystemMessage,
    ThinkingLevelChange,
    ToolName,
)
from dexter.ai.messages import (
    AssistantMessage,
    Message,
    Text,
    ToolSpec,
    UserMessage,
    text_of,
)
from dexter.ai.prompt import Prompt

OVERRIDE_SECTION = "override"
"""While it is present, it alone is the system prompt."""


class Preamble(Struct, frozen=True):
    """What precedes the messages: the system prompt, in named sections, and the tool list."""

    sections: Mapping[str, str] = {}
    tools: tuple[ToolSpec, ...] = ()

    @property
    def text(self) -> str:
        return self.sections.get(OVERRIDE_SECTION) or "\n\n".join(self.sections.values())

    def patched(self, patch: SystemMessage) -> "Preamble":
        sections = {**self.sections, **patch.sections}
        if said := text_of(patch.content):
            sections["content"] = "\n\n".join(filter(None, [sections.get("content"), said]))
        gone = {tool.name for tool in patch.tools_removed} | {t.name for t in patch.tools_added}
        tools = (*(tool for tool in self.tools if tool.name not in gone), *patch.tools_added)
        return Preamble({name: text for name, text in sections.items() if text}, tools)

    def patch_to(self, wanted: "Preamble") -> SystemMessage:
        sections: dict[str, str | None] = dict.fromkeys(self.sections.keys() - wanted.sections)
        sections |= {k: v for k, v in wanted.sections.items() if self.sections.get(k) != v}
        if wanted.tools == self.tools:
            return SystemMessage("", sections)
        kept = {tool.name for tool in wanted.tools}
        removed = tuple(ToolName(tool.name) for tool in self.tools if tool.name not in kept)
        return SystemMessage("", sections, wanted.tools, removed)


class View:
    """Built by replaying a branch's entries, then kept current one entry at a time."""

    def __init__(self, branch: Iterable[Entry] = ()) -> None:
        self.preamble = Preamble()
        self.messages: list[Message] = []
        self.sources: list[Entry] = []
        """The entry behind each of `messages`."""
        self.rewritten = 0
        self.model: tuple[str, str] | None = None
        self.thinking_level: str | None = None
        self.thinking_paused = False
        self.customs: dict[str, object] = {}
        """The latest data of each type of custom entry."""
        self._ordinals: dict[str, int] = {}
        self.extend(branch)

    @property
    def prompt(self) -> Prompt:
        return Prompt(self.preamble.text, self.preamble.tools, self.messages, self.rewritten)

    def extend(self, entries: Iterable[Entry]) -> None:
        edits: dict[str, ContextEdit] = {}
        for entry in entries:
            self._ordinals[entry.id] = len(self._ordinals)
            if isinstance(entry, ContextEdit):
                edits[entry.target_id] = entry
                self.rewritten = len(self.messages)
            else:
                self._add(entry)
        if edits:
            self._edit(edits)

    def _add(self, entry: Entry) -> None:
        match entry:
            case MessageEntry(message=SystemMessage() as patch):
                self.preamble = self.preamble.patched(patch)
                self.rewritten = len(self.messages)
            case MessageEntry(message=CustomMessage() as custom):
                self._append(entry, UserMessage(custom.content))
            case MessageEntry(message=BashExecutionMessage() as ran):
                if not ran.exclude_from_context:
                    self._append(entry, UserMessage(_describe_command(ran)))
            case MessageEntry(message=UserMessage() as said):
                self.thinking_paused = False
                self._append(entry, said)
            case MessageEntry():
                self._append(entry, entry.message)  # type: ignore[arg-type]
            case CustomMessageEntry():
                self._append(entry, UserMessage(entry.content))
            case BranchSummary():
                said_before = f"Notes on a branch of this session that was left:\n\n{entry.summary}"
                self._append(entry, UserMessage(said_before))
            case Compaction():
                self._compact(entry)
            case ModelChange():
                self.model = entry.provider, entry.model_id
            case ThinkingLevelChange():
                self.thinking_level = entry.thinking_level
            case Custom() if entry.custom_type in (THINKING_DROPPED, THINKING_PAUSED):
                self.rewritten = len(self.messages)
                self.thinking_paused |= entry.custom_type == THINKING_PAUSED
            case Custom():
                self.customs[entry.custom_type] = entry.data
            case _:
                pass

    def _append(self, entry: Entry, message: Message) -> None:
        self.messages.append(message)
        self.sources.append(entry)

    def _rewrite(self, pairs: list[tuple[Entry, Message]]) -> None:
        self.sources = [entry for entry, _ in pairs]
        self.messages = [message for _, message in pairs]
        self.rewritten = len(pairs)

    def _compact(self, entry: Compaction) -> None:
        first = self._ordinals.get(entry.first_kept_entry_id, len(self._ordinals))
        kept = [
            (source, message)
            for source, message in zip(self.sources, self.messages, strict=True)
            if self._ordinals[source.id] >= first and not isinstance(source, Compaction)
        ]
        self._rewrite([(entry, summary_message(entry.summary)), *kept])
        if entry.system_message:
            self.preamble = Preamble().patched(entry.system_message)

    def _edit(self, edits: Mapping[str, ContextEdit]) -> None:
        pairs, rewritten = [], 0
        for index, (source, message) in enumerate(zip(self.sources, self.messages, strict=True)):
            if shown := edited(message, edits.get(source.id)):
                pairs.append((source, shown))
                rewritten += index < self.rewritten
        self._rewrite(pairs)
        self.rewritten = rewritten

    def last_model(self) -> tuple[str, str] | None:
        """The chosen model, else the one that answered last."""
        replies = (m for m in reversed(self.messages) if isinstance(m, AssistantMessage))
        return self.model or next(((reply.provider, reply.model) for reply in replies), None)


def edited(message: Message, edit: ContextEdit | None) -> Message | None:
    if edit is None:
        return message
    if edit.replacement is None:
        return None
    content = edit.replacement.content
    return replace(message, content=(Text(content),) if isinstance(content, str) else content)


def summary_message(summary: str) -> UserMessage:
    return UserMessage(f"Earlier parts of this session were replaced by these notes.\n\n{summary}")


def _describe_command(ran: BashExecutionMessage) -> str:
    ending = "was cancelled" if ran.cancelled else f"exited with {ran.exit_code}"
    return f"I ran `{ran.command}`, which {ending}:\n{ran.output}"
