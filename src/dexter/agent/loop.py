"""The agent loop."""

import asyncio
from collections.abc import Sequence

from dexter.agent import events
from dexter.agent.conversation import Conversation
from dexter.agent.dispatch import Dispatch
from dexter.agent.recovery import Recovery
from dexter.agent.referee import Referee
from dexter.agent.result import Result
from dexter.agent.session.entries import AnyMessage
from dexter.ai.messages import AssistantMessage, ToolResultMessage
from dexter.guard.limits import Limits
from dexter.system.errors import DexterError, InputError, LimitReached


class Agent:
    def __init__(
        self, conversation: Conversation, recovery: Recovery, dispatch: Dispatch, limits: Limits
    ) -> None:
        self._conversation, self._recovery, self._dispatch = conversation, recovery, dispatch
        self._limits = limits
        self._turns = 0
        now = asyncio.get_running_loop().time()
        self._deadline = None if limits.max_time is None else now + limits.max_time
        self._timer: asyncio.Timeout | None = None
        self._aborting = False

    @property
    def running(self) -> bool:
        return self._timer is not None

    def abort(self) -> None:
        """End the run that is under way, with the status `aborted`."""
        if self._timer and not self._timer.expired():
            self._aborting = True
            self._timer.reschedule(0)

    async def run(self, opening: Sequence[AnyMessage], needs_output: bool) -> Result:
        """Add the opening messages and take turns until the referee or a cap ends the run."""
        conversation, referee = self._conversation, Referee(needs_output)
        conversation.added, self._aborting = [], False
        status: events.Status = "aborted"
        error: str | None = "The run was interrupted"
        try:
            if await self._take_turns(opening, referee):
                status, error = "done", None
        except Exception as failure:
            status, error = "limit" if isinstance(failure, LimitReached) else "failed", str(failure)
            if isinstance(failure, InputError) or not isinstance(failure, DexterError):
                raise
        finally:
            self._timer = None
            conversation.emit(events.AgentEnd(conversation.added, will_retry=False))
            conversation.emit(
                events.AgentSettled(status == "aborted", status, error, referee.output)
            )
        return Result(status=status, answer=referee.answer, output=referee.output, error=error)

    async def _take_turns(self, opening: Sequence[AnyMessage], referee: Referee) -> bool:
        """Say whether the work came to its end, rather than being aborted."""
        try:
            async with asyncio.timeout_at(self._deadline) as self._timer:
                self._conversation.emit(events.AgentStart())
                while not await self._turn(opening, referee):
                    opening = ()
        except TimeoutError:
            if self._aborting:
                return False
            if self._timer and (self._timer.expired() or self._late):
                raise LimitReached(
                    f"The run reached --max-time {self._limits.max_time:g}s"
                ) from None
            raise
        return True

    async def _turn(self, opening: Sequence[AnyMessage], referee: Referee) -> bool:
        conversation = self._conversation
        if not opening:
            self._check_caps()
        first = len(conversation.added)
        conversation.emit(events.TurnStart())
        try:
            for message in opening:
                conversation.add(message)
            self._check_caps()
            self._turns += 1
            reply = await self._recovery.next_reply()
            if reply.calls:
                self._check_clock()
            window = conversation.model.context_window
            outputs = await self._dispatch.run_batch(reply.calls, window, conversation.add)
        finally:
            self._end_turn(conversation.added[first:])
        verdict = referee.judge(reply, outputs)
        if verdict.nudge:
            conversation.nudge(verdict.nudge)
        return verdict.done

    def _check_caps(self) -> None:
        if self._limits.max_turns is not None and self._turns >= self._limits.max_turns:
            raise LimitReached(f"The run reached --max-turns {self._limits.max_turns}")
        self._check_clock()

    def _check_clock(self) -> None:
        """The timer fires only at the next wait, by when a request or a call would have begun."""
        if self._late or self._aborting:
            raise TimeoutError

    @property
    def _late(self) -> bool:
        return self._deadline is not None and asyncio.get_running_loop().time() >= self._deadline

    def _end_turn(self, messages: list[AnyMessage]) -> None:
        if replies := [message for message in messages if isinstance(message, AssistantMessage)]:
            results = [message for message in messages if isinstance(message, ToolResultMessage)]
            self._conversation.emit(events.TurnEnd(replies[-1], results))
