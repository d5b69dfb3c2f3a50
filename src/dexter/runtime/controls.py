"""What an interactive front end can do with a session, beyond the SDK."""

import asyncio
import math
from collections.abc import Callable, Sequence

from dexter.agent import truncation
from dexter.agent.loop import Steering
from dexter.agent.session.entries import BashExecutionMessage, SessionInfo
from dexter.ai.messages import UserMessage
from dexter.ai.model import Model, ThinkingLevel
from dexter.guard.spend import Spend
from dexter.runtime.attachments import Attachment
from dexter.runtime.session import Session
from dexter.tools import bash


class Controls:
    def __init__(self, session: Session) -> None:
        self.session, self._parts = session, session._parts
        self.log = self._parts.conversation.log
        self.checkpoints = self._parts.checkpoints
        ledger = self._parts.conversation.gate.ledger
        self.limits, self.ledger_path = ledger.limits, ledger.path
        self.sandboxed = self._parts.shell.sandbox is not None
        infos = (e for e in reversed(self.log.entries.values()) if isinstance(e, SessionInfo))
        self.name = next((info.name or "" for info in infos), "")

    @property
    def model(self) -> Model:
        return self._parts.conversation.model

    @property
    def context_tokens(self) -> int:
        return self._parts.conversation.prompt_tokens() if self.log.view.messages else 0

    @property
    def window(self) -> int:
        return self._parts.conversation.window

    @property
    def stand_ins(self) -> dict[str, str]:
        """The chosen models that are out of service, each with the one that gets its requests."""
        conversation = self._parts.conversation
        pairs = zip(conversation.chosen_models, conversation.real_models, strict=True)
        return {str(chosen): str(real) for chosen, real in pairs if real is not chosen}

    @property
    def lanes(self) -> dict[str, str]:
        """Under a router, each lane's model, with its thinking level if it has any."""
        conversation = self._parts.conversation
        lanes = conversation.routing.lanes.values() if conversation.routing else ()
        wanted = conversation.wanted_thinking
        return {x.name: f"{x.model}{f' {x.level(wanted)}' * x.model.reasoning}" for x in lanes}

    @property
    def lane(self) -> str | None:
        """That of the turn under way, or else of the last."""
        routing = self._parts.conversation.routing
        latest = routing.latest(self.log) if routing else None
        return latest.name if latest else None

    def spend_by_lane(self) -> dict[str, Spend]:
        return self._parts.conversation.gate.ledger.spend_by_lane()

    def rename(self, name: str) -> None:
        self.log.append(SessionInfo(name))
        self.name = name

    def read_keys(self) -> None:
        self._parts.credentials.read_stored()

    async def usable_models(self) -> list[Model]:
        """Those that `set_model` can take."""
        self.read_keys()
        usable = await self._parts.models.listing(self._parts.bus.warn)
        return usable + [router.model for router in self._parts.models.routers.values()]

    def give_key(self, provider: str, key: str | None) -> None:
        self._parts.credentials.give(provider, key)

    def steer_from(self, source: Steering) -> None:
        """What it gives joins the running prompt before its next request."""
        self._parts.agent.steering = source

    def rest(self) -> None:
        """Let go of what would wake an idle process."""
        self._parts.transport.rest()

    async def set_thinking(self, level: ThinkingLevel) -> None:
        await self.session._use(self.model, level)

    def prompts(self) -> dict[str, str]:
        """The `/names` of skills and templates, with their descriptions."""
        offers = (prompts.offers() for prompts in self.session._parts.prompts)
        return {name: about for offered in offers for name, about in offered.items()}

    async def compose(self, text: str, files: Sequence[Attachment]) -> UserMessage | None:
        """A message to steer with, or None if an extension has handled the text."""
        return await self.session._compose(text, files)

    async def move(self, leaf: str | None) -> None:
        """Go on from another entry, with the present model."""
        self.log.move(leaf)
        await self.set_thinking(self.session.thinking)

    async def mask(self) -> Callable[[str], str]:
        """A function that takes secrets and providers' keys out of text."""
        await self._parts.secrets.load()
        return self._parts.secrets.masker().mask

    async def run_in_shell(
        self, command: str, shared: bool, show: Callable[[str], None]
    ) -> int | None:
        """Run a command of the user's and return its exit code. The model sees it if `shared`.
        Secrets and providers' keys are taken out of what is shown and recorded."""
        mask = await self.mask()
        job, note = self._parts.shell.start(command, confined=False)
        max_bytes = truncation.result_budget(self.window, 1)
        output, cancelled = "", False

        def update(text: str) -> None:
            nonlocal output
            show(output := note + mask(text))

        try:
            await bash.follow(job, math.inf, update, max_bytes)
            update(job.output.take(max_bytes, final=True))
        except asyncio.CancelledError:
            cancelled = True
            raise
        finally:
            cut, code = job.output.total_bytes > max_bytes, job.process.returncode
            self.log.add_message(
                BashExecutionMessage(mask(command), output, cancelled, cut, code, not shared)
            )
        if code:
            show(f"{output.rstrip()}\n[exit code {code}]".lstrip())
        return code
