"""From what the user sends to the messages that start a run, and whether they fit the window."""

import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from dexter.agent import hooks, size
from dexter.agent.session.entries import AnyMessage, CustomMessage
from dexter.agent.session.view import OVERRIDE_SECTION, Preamble
from dexter.ai.messages import Image, Text, UserMessage, blocks_of, text_of
from dexter.ai.model import Model
from dexter.ai.prompt import Prompt
from dexter.runtime.attachments import Attachment, attach
from dexter.runtime.commands import expanded
from dexter.runtime.parts import Parts
from dexter.system.errors import InputError, LinkLost
from dexter.system.text import well_formed

LEAN_WINDOW_TOKENS = 16_384
"""A window of at most this size gets the lean prompt and tool list."""

Compose = Callable[[], Awaitable[UserMessage | CustomMessage | None]]


async def user_message(parts: Parts, text: str, files: Sequence[Attachment]) -> UserMessage | None:
    """None if an extension has handled the text."""
    model = parts.conversation.model
    said = await parts.hooks.run(hooks.Input(well_formed(text)))
    if said.handled:
        return None
    named = (file for file in files if not isinstance(file, Image))
    if paths := [parts.setup.local_folder / os.path.expanduser(file) for file in named]:
        await parts.admission.admit_attachments(paths)
        await parts.secrets.load()
    attached, images = attach(paths, (f for f in files if isinstance(f, Image)))
    own = await expanded(said.text, parts.prompts)
    given = well_formed(attached + own)
    if (text := parts.secrets.mask(given)) != given:
        parts.bus.warn("The prompt holds a secret or a key; the model gets a marker for it.")
    if not text.strip():
        raise InputError("The prompt is empty; say what to do.")
    message = UserMessage((Text(text), *images))
    tokens = _preamble_tokens(parts, model) + size.message_tokens(message)
    if tokens > model.context_window:  # no compaction could ever make it fit
        raise InputError(
            f"The prompt takes about {tokens} tokens and the window of {model} holds "
            f"{model.context_window}; name the files in the prompt instead, so that they are read "
            "in parts."
        )
    blind = {str(m) for m in parts.conversation.real_models if "image" not in m.input}
    for name in sorted(blind) if images else ():
        parts.bus.warn(f"{name} reads only text, so it will not see the images.")
    return message


async def opening_messages(parts: Parts, compose: Compose) -> list[AnyMessage]:
    """There are none if an extension has handled the text."""
    conversation = parts.conversation
    await conversation.resolve_lanes()
    with suppress(LinkLost):  # the tools will say so
        await parts.system_prompt.fetch()
    if not (message := await compose()):
        return []
    preamble = preamble_for(parts, conversation.model)
    text = text_of(blocks_of(UserMessage(message.content)))
    start = await parts.hooks.run(hooks.BeforeAgentStart(text, preamble.text))
    if start.system_prompt != preamble.text:
        override = {OVERRIDE_SECTION: well_formed(start.system_prompt)}
        preamble = replace(preamble, sections={**preamble.sections, **override})
    view = conversation.log.view
    opening: list[AnyMessage] = []
    if preamble != view.preamble:
        opening.append(view.preamble.patch_to(preamble))
    opening += [*parts.system_prompt.news(view, preamble), message]
    if start.message:
        opening.append(CustomMessage("extension", well_formed(start.message), display=False))
    return opening


def preamble_for(parts: Parts, model: Model) -> Preamble:
    lean = model.context_window <= LEAN_WINDOW_TOKENS
    sections = parts.system_prompt.sections(parts.conversation.log.view.preamble, lean)
    return Preamble(sections, parts.toolbox.specs(lean))


def require_room_for_preamble(parts: Parts, model: Model) -> None:
    """In its window, and in that of each model that may stand in for it."""
    needed, fallback = _preamble_tokens(parts, model), parts.conversation.fallback
    for one in (model, *(fallback.models if fallback else ())):
        if needed > parts.compactor.threshold_for(one.context_window):
            raise InputError(
                f"The system prompt and tools take about {needed} tokens, which leaves no room in "
                f"the {one.context_window} of {one}; shorten AGENTS.md or use a larger window."
            )


def _preamble_tokens(parts: Parts, model: Model) -> int:
    preamble = preamble_for(parts, model)
    return size.preamble_tokens(Prompt(preamble.text, preamble.tools, []))
