"""What a model's endpoint really does, found out with a few small requests."""

import asyncio
import base64
import io
import random
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

from dexter.agent import events, size
from dexter.agent.gate import Gate, output_room
from dexter.ai.failures import ModelError
from dexter.ai.messages import (
    AssistantMessage,
    Image,
    Message,
    Text,
    Thinking,
    ToolResultMessage,
    ToolSpec,
    UserMessage,
)
from dexter.ai.model import Model, ThinkingLevel
from dexter.ai.prompt import Prompt
from dexter.system.text import one_line
from dexter.system.units import plural

CACHE_WAIT_SECONDS = 3.0
"""A server that caches by itself may take a moment to do so."""
_CACHED_TOKENS = 5000
"""No provider is known to ask for more than 4,096 before it caches."""
_TOKENS_IN_LINE = 8
_ANSWER_TOKENS = 200
_THINKING_TOKENS = 3000
_SYSTEM = "Do exactly as you are asked, in few words."
_TOOL = ToolSpec(
    "get_code",
    "Get the code of a door.",
    {"type": "object", "properties": {"door": {"type": "string"}}, "required": ["door"]},
)


class Outcome(Struct, frozen=True):
    status: Literal["ok", "unproven", "skipped", "failed"]
    """`unproven`: the server took the requests, but the answers do not show that it works."""
    seen: str


class Trials:
    def __init__(self, gate: Gate, model: Model, thinking: ThinkingLevel) -> None:
        self.gate, self.model, self._level = gate, model, model.supported_level(thinking)
        self._session_id = str(uuid.uuid4())
        self._arrivals: list[float] = []
        """Seconds from the start of the latest attempt to each piece of its text."""
        self._started = 0.0
        self.all: dict[str, Callable[[], Awaitable[Outcome]]] = {
            "streaming": self._streaming,
            "tools": self._tools,
            "images": self._images,
            "thinking": self._thinking,
            "caching": self._caching,
        }

    def hear(self, event: events.Event) -> None:
        """Must get the gate's events."""
        match event:
            case events.MessageStart():
                self._started, self._arrivals = time.monotonic(), []
            case events.MessageUpdate() if event.assistant_message_event.type == "text_delta":
                self._arrivals.append(time.monotonic() - self._started)

    async def run(self, name: str) -> Outcome:
        try:
            return await self.all[name]()
        except ModelError as error:
            return Outcome("failed", str(error))

    async def _streaming(self) -> Outcome:
        reply = await self._ask([UserMessage("Write the numbers from 1 to 40, with commas.")])
        if not (arrivals := self._arrivals):
            return Outcome("unproven", _said(reply))
        seen = f"{plural(len(arrivals), 'piece')}, the first after {arrivals[0]:.1f} s"
        counts = "no token counts" if reply.usage.estimated else "with token counts"
        return Outcome("ok" if len(arrivals) > 1 else "unproven", f"{seen}; {counts}")

    async def _tools(self) -> Outcome:
        code = _number()
        asked, answered = await self._call("Get the code of the red door, then tell me.", code)
        if not answered:
            return Outcome("unproven", f"no call; {_said(asked)}")
        if not all("door" in call.arguments for call in asked.calls):
            return Outcome("unproven", "a call came without its argument")
        if code not in answered.text:
            return Outcome("unproven", f"a call, but its result went unused; {_said(answered)}")
        return Outcome("ok", "a call, and an answer that used its result")

    async def _images(self) -> Outcome:
        if "image" not in self.model.input:
            return Outcome("skipped", "the model's `input` has no `image`")
        number = _number()
        reply = await self._ask([UserMessage((_picture(number), Text("What number is this?")))])
        if number not in reply.text:
            return Outcome("unproven", f"the image showed {number}; {_said(reply)}")
        return Outcome("ok", "read the number in an image")

    async def _thinking(self) -> Outcome:
        if not self.model.reasoning:
            return Outcome("skipped", "the model's `reasoning` is false")
        level = self._level
        riddle = "Get the code of the door whose number is the 17th prime times 23, then tell me."
        asked, answered = await self._call(riddle, _number(), level)
        thoughts = [block for block in asked.content if isinstance(block, Thinking)]
        if not thoughts and not asked.usage.reasoning:
            return Outcome("unproven", f"no thinking at `{level}`")
        if not asked.usable:  # no request would carry it
            return Outcome("unproven", f"thinking, but {_said(asked)}")
        if not answered:
            await self._ask([UserMessage(riddle), asked, UserMessage("Say yes.")], level, (_TOOL,))
        shown = sum(len(block.thinking) for block in thoughts)
        seen = f"{plural(shown, 'character')} shown at `{level}`"
        return Outcome("ok", f"{seen}; the server took the reply back")

    async def _caching(self) -> Outcome:
        lines = min(_CACHED_TOKENS, self.model.context_window // 3) // _TOKENS_IN_LINE
        # The id comes first, so that an earlier check cannot have filled the cache.
        text = f"{self._session_id}\n" + "The old grey cat sat by the door\n" * lines
        messages: list[Message] = [UserMessage(f"{text}Name the animal in one word.")]
        for pause in (0, 0, CACHE_WAIT_SECONDS):
            await asyncio.sleep(pause)
            messages.append(reply := await self._ask(messages))
            messages.append(UserMessage("Again."))
            usage = reply.usage
            # The system prompt alone may be cached from the other trials.
            if usage.cache_read > usage.prompt / 2:
                return Outcome("ok", f"{usage.cache_read:,} of {usage.prompt:,} tokens were cached")
        counts = f"{usage.cache_read:,} of {usage.prompt:,} tokens were reported as cached"
        return Outcome("unproven", "no token counts" if usage.estimated else counts)

    async def _call(
        self, request: str, result: str, level: ThinkingLevel = "off"
    ) -> tuple[AssistantMessage, AssistantMessage | None]:
        """The reply to a request for the tool and, if it holds a call, the one after the result."""
        opening = UserMessage(f"{request} Use the tool {_TOOL.name}.")
        asked = await self._ask([opening], level, (_TOOL,))
        results = [
            ToolResultMessage(call.id, call.name, (Text(result),), False) for call in asked.calls
        ]
        if not results:
            return asked, None
        return asked, await self._ask([opening, asked, *results], level, (_TOOL,))

    async def _ask(
        self,
        messages: list[Message],
        level: ThinkingLevel = "off",
        tools: tuple[ToolSpec, ...] = (),
    ) -> AssistantMessage:
        model, prompt = self.model, Prompt(_SYSTEM, tools, list(messages))
        level = model.supported_level(level)
        wanted = _ANSWER_TOKENS if level == "off" else _THINKING_TOKENS
        output = min(wanted, output_room(model, size.prompt_tokens(prompt)))
        session = self._session_id
        return await self.gate.ask(model, prompt, level, session, output, lambda attempt: None)


def _number() -> str:
    """Too long to guess."""
    return str(random.randrange(1000, 10_000))


def _said(reply: AssistantMessage) -> str:
    said = f"it said {one_line(reply.text, 60)!r}" if reply.text.strip() else "it said nothing"
    return said + " up to the output limit" * (reply.stop_reason == "length")


def _picture(text: str) -> Image:
    import PIL.Image
    import PIL.ImageDraw

    picture, file = PIL.Image.new("RGB", (384, 192), "white"), io.BytesIO()
    PIL.ImageDraw.Draw(picture).text((192, 96), text, "black", anchor="mm", font_size=120)
    picture.save(file, "PNG")
    return Image(base64.b64encode(file.getvalue()).decode(), "image/png")
