"""What an interactive front end can do with a session, beyond the SDK."""

import asyncio
import math
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from dexter.agent import hooks, truncation
from dexter.agent.loop import Steering
from dexter.agent.session.entries import BashExecutionMessage, MessageEntry, SessionInfo
from dexter.agent.tool import ToolError
from dexter.ai.messages import AssistantMessage, UserMessage
from dexter.ai.model import THINKING_LEVELS, Model, ThinkingLevel
from dexter.guard.spend import Spend
from dexter.runtime.attachments import Attachment
from dexter.runtime.prompting import user_message
from dexter.runtime.session import Session
from dexter.system.errors import InputError
from dexter.system.text import well_formed
from dexter.tools import bash


class Ran(BashExecutionMessage, frozen=True, tag="bashExecution"):
    full_output_path: str | None = None


class Controls:
    def __init__(self, session: Session) -> None:
        self.session, self._parts = session, session._parts
        self.log = self._parts.conversation.log
        self.checkpoints = self._parts.checkpoints
        ledger = self._parts.conversation.gate.ledger
        self.limits, self.ledger_path = ledger.limits, ledger.path
        self.sandboxed = self._parts.shell.sandbox is not None
        self.remote_side, self.local_folder = (
            self._parts.setup.remote_side,
            self._parts.setup.local_folder,
        )

    @property
    def name(self) -> str:
        infos = (e for e in reversed(self.log.entries.values()) if isinstance(e, SessionInfo))
        return next((info.name or "" for info in infos), "")

    @property
    def model(self) -> Model:
        return self._parts.conversation.model

    @property
    def thinking_levels(self) -> list[ThinkingLevel]:
        return [level for level in THINKING_LEVELS if self.model.supported_level(level) == level]

    @property
    def busy(self) -> bool:
        """With a prompt or a compaction, whoever started it."""
        return self.session._busy

    @property
    def last_answer(self) -> str:
        said = (e.message for e in reversed(self.log.branch()) if isinstance(e, MessageEntry))
        return next(
            (m.text for m in said if isinstance(m, AssistantMessage) and m.text.strip()), ""
        )

    @property
    def auto_compaction(self) -> bool:
        return self._parts.compactor.policy.enabled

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

    def read_keys(self) -> None:
        self._parts.credentials.read_stored()

    async def usable_models(self) -> list[Model]:
        """Those that `set_model` can take."""
        self.read_keys()
        usable = await self._parts.models.listing(self._parts.bus.warn)
        return usable + [router.model for router in self._parts.models.routers.values()]

    async def use_model(self, provider: str, id: str) -> None:
        """Exactly that one, where `set_model` also takes a short name."""
        self.read_keys()
        model, _ = await self._parts.models.named(name := f"{provider}/{id}")
        if (model.provider, model.id) != (provider, id):
            raise InputError(f"There is no model {name!r}; the nearest is {model}.")
        await self.session.set_model(name)

    def set_auto_compaction(self, enabled: bool) -> None:
        compactor = self._parts.compactor
        compactor.policy = replace(compactor.policy, enabled=enabled)

    def set_auto_retry(self, enabled: bool) -> None:
        gate, fallback = self._parts.conversation.gate, self._parts.conversation.fallback
        waits = enabled and self._parts.setup.settings.retry.wait_out
        retry = replace(gate.policy.retry, enabled=enabled, wait_out=waits)
        gate.policy = replace(gate.policy, retry=retry)
        if fallback:
            fallback.retry = retry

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

    async def cycle_thinking(self) -> None:
        levels = self.thinking_levels
        await self.set_thinking(levels[(levels.index(self.session.thinking) + 1) % len(levels)])

    def prompts(self) -> dict[str, str]:
        """The `/names` of skills and templates, with their descriptions."""
        offers = (prompts.offers() for prompts in self._parts.prompts)
        return {name: about for offered in offers for name, about in offered.items()}

    def prompt_files(self) -> dict[str, str]:
        return {name: file for of in self._parts.prompts for name, file in of.files().items()}

    async def compose(self, text: str, files: Sequence[Attachment]) -> UserMessage | None:
        """A message to steer with, or None if an extension has handled the text."""
        return await user_message(self._parts, text, files)

    async def go_on(self, said: Sequence[UserMessage]) -> None:
        """Another run, for composed messages that came too late to steer the last."""
        with self.session._alone():
            async with self.checkpoints.during_run():
                await self._parts.agent.run(said, self._parts.needs_output)

    async def idle(self) -> None:
        """A run's last event comes before its last snapshot, which this waits for."""
        await self.session._idle()

    async def move(self, leaf: str | None) -> None:
        """Go on from another entry, with the present model."""
        self.log.move(leaf)
        await self.set_thinking(self.session.thinking)

    async def mask(self) -> Callable[[str], str]:
        """A function that takes secrets and providers' keys out of text."""
        await self._parts.secrets.load()
        return self._parts.secrets.masker().mask

    def masked(self, data: object) -> Any:
        """A value as JSON's types, without the secrets and keys that are known by now."""
        return self._parts.secrets.masker().mask_data(msgspec.to_builtins(data))

    async def run_in_shell(
        self,
        command: str,
        shared: bool,
        show: Callable[[str], None] = lambda latest: None,
        tap: Callable[[bytes], None] | None = None,
        record: Callable[[Ran], None] | None = None,
    ) -> Ran:
        """Run a command of the user's, which the model sees if `shared`. `show` gets the latest
        output now and then, and `tap` all of it. `record`, by default the log, gets the outcome
        even if this is cancelled. Secrets and providers' keys are taken out of each."""
        mask = await self.mask()
        record, max_bytes = record or self.log.add_message, truncation.result_budget(self.window, 1)
        if (
            own := await self._parts.hooks.run(hooks.UserShell(command, shared))
        ).output is not None:
            show(kept := truncation.capped(told := mask(well_formed(own.output)), max_bytes))
            record(ran := Ran(mask(command), kept, False, kept != told, own.code, not shared))
            return ran
        try:
            job, note = await self._parts.shell.start(command, confined=False)
        except ToolError as error:
            raise InputError(str(error)) from None
        job.output.tap = tap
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
            job.output.tap, whole, code = None, job.output.whole, job.process.returncode
            path = str(whole.path) if whole and not whole.failure else None
            ran = Ran(mask(command), output, cancelled, bool(whole), code, not shared, path)
            record(ran)
        return ran
