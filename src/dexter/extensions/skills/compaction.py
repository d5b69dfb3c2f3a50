"""Keeping loaded skills through a summary, word for word."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from dexter.agent import hooks, size, skill_text
from dexter.ai.messages import Message, ToolResultMessage, UserMessage, blocks_of, text_of
from dexter.extensions.skills import library
from dexter.runtime.session import Session
from dexter.system.errors import InputError

MAX_TOKENS = 12_000
MAX_SKILLS = 12
_WINDOW_SHARE = 8


def carry_over(session: Session, hook: hooks.BeforeCompact) -> hooks.BeforeCompact | None:
    """The latest come first, and one that does not fit is only named."""
    skills, messages = library.library_of(session).skills(), session.messages
    files = {library.location(skill): name for name, skill in skills.items()}
    # The hook's messages leave out an earlier summary, which would be the first of all.
    kept = set(_loaded(messages[len(hook.messages) + 1 :], files))
    lost = reversed(list(_loaded([*messages[:1], *hook.messages], files)))
    names = [name for name in dict.fromkeys(lost) if name in skills and name not in kept]
    room = min(MAX_TOKENS, session._conversation.model.context_window // _WINDOW_SHARE)
    texts: list[str] = []
    for skill in (skills[name] for name in names[:MAX_SKILLS]):
        text = skill_text.mention(skill.name, library.location(skill))
        with suppress(InputError):
            if size.text_tokens(whole := library.block_of(skill)) <= room:
                text, room = whole, room - size.text_tokens(whole)
        texts.insert(0, session._parts.secrets.mask(text))
    if not texts:
        return None
    parts = [hook.message, "# Skills that you have loaded", *texts]
    return hook.replace(message="\n\n".join(filter(None, parts)))


def _loaded(messages: Iterable[Message], files: Mapping[str, str]) -> Iterator[str]:
    for message in messages:
        if isinstance(message, ToolResultMessage):
            if name := files.get(skill_text.file_read(message) or ""):
                yield name
            elif skill_text.holds_skill(message):
                yield from skill_text.names_in(text_of(message.content))[:1]
        elif isinstance(message, UserMessage):
            yield from skill_text.names_in(text_of(blocks_of(message)))
