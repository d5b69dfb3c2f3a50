"""The agent loop."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from dexter.agent import events, hooks
from dexter.agent.brake import Aborted, Brake
from dexter.agent.conversation import Conversation
from dexter.agent.dispatch import Dispatch
from dexter.agent.recovery import Recovery
from dexter.agent.referee import Referee
from dexter.agent.result import Result, ended_by
from dexter.agent.session.entries import AnyMessage, CustomMessage
from dexter.ai.messages import AssistantMessage, Text, ToolResultMessage, UserMessage
from dexter.system.errors import DexterError, InputError, LimitReached
from dexter.system.text import well_formed

Steering = Callable[[], Awaitable[Sequence[UserMessage]]]


async def _nobody() -> Sequence[UserMessage]:
    return ()


class Agent:
    def __init__(
        self,
        conversation: Conversation,
        recovery: Recovery,
        dispatch: Dispatch,
        brake: Brake,
        interceptors: hooks.Hooks,
    ) -> None:
        self._conversation, self._recovery, self._dispatch = conversation, recovery, dispatch
        self._brake, self._hooks = brake, interceptors
        self.steering: Steering = _nobody
        """Asked before each turn, and once more at the end, for what the user has said since."""
        self.running = False
        self.inbox: list[AnyMessage] = []
        """What extensions have said since. It is taken at the same moments."""

    async def run(self, opening: Sequence[AnyMessage], needs_output: bool) -> Result:
        """Add the opening messages and take turns until the referee or the brake ends the run."""
        conversation, referee = self._conversation, Referee(needs_output)
        conversation.added = []
        result = ended_by(Aborted())
        try:
            async with self._brake.applied():
                self.running = True
                conversation.emit(events.AgentStart())
                done = False
                while (said := await self._said(done, referee.answer)) or not done:
                    if not opening:
                        self._brake.check_turn()
                    done, opening = await self._turn([*opening, *said], referee), ()
            result = Result(status="done")
        except Exception as failure:
            result = ended_by(failure)
            if isinstance(failure, InputError) or not isinstance(failure, DexterError):
                raise
        finally:
            self.running = False
            conversation.emit(events.AgentEnd(conversation.added, will_retry=False))
            aborted = result.status == "aborted"
            conversation.emit(
                events.AgentSettled(aborted, result.status, result.error, referee.output)
            )
        return replace(result, answer=referee.answer, output=referee.output)

    async def _said(self, done: bool, answer: str) -> Sequence[AnyMessage]:
        if (said := await self._news()) or not done:
            return said
        if (end := await self._hooks.run(hooks.BeforeAgentEnd(answer))).follow_up:
            prompt = UserMessage((Text(well_formed(end.follow_up)),))
            note = CustomMessage("extension", well_formed(end.message or ""), display=False)
            return [prompt, note] if end.message else [prompt]
        return await self._news() if hooks.BeforeAgentEnd in self._hooks else ()

    async def _news(self) -> Sequence[AnyMessage]:
        steered = await self.steering()
        told, self.inbox = self.inbox, []
        return [*told, *steered]

    async def _turn(self, opening: Sequence[AnyMessage], referee: Referee) -> bool:
        conversation = self._conversation
        first = len(conversation.added)
        conversation.emit(events.TurnStart())
        try:
            for message in opening:
                conversation.add(message)
            self._brake.take_turn()
            reply = await self._recovery.next_reply()
            if reply.calls:
                self._brake.check()
            window = conversation.window
            outputs = await self._dispatch.run_batch(reply.calls, window, conversation.add)
        finally:
            self._end_turn(conversation.added[first:])
        if reply.stop_reason == "length" and (cap := conversation.gate.ledger.tight_cap):
            referee.answer = reply.text or referee.answer
            raise LimitReached(f"The reply was cut off so as not to pass {cap}")
        ruling = referee.judge(reply, outputs)
        if ruling.nudge:
            conversation.nudge(ruling.nudge)
        return ruling.done

    def _end_turn(self, messages: list[AnyMessage]) -> None:
        if replies := [message for message in messages if isinstance(message, AssistantMessage)]:
            results = [message for message in messages if isinstance(message, ToolResultMessage)]
            self._conversation.emit(events.TurnEnd(replies[-1], results))
