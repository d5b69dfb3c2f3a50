"""One job at a time, the messages that wait for it, and interrupting it without losing any.

A prompt is always in one place: the editor, the queue, the running job's hands, or the session.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from msgspec import Struct

from dexter.ai.messages import UserMessage
from dexter.frontends.tui.activity import Activity
from dexter.frontends.tui.editor.editor import Editor
from dexter.frontends.tui.transcript.transcript import Transcript
from dexter.system.failures import explained

Job = Callable[[], Awaitable[object]]


class Waiting(Struct, eq=False):
    text: str
    """As typed, with its placeholders."""
    run: "Callable[[Waiting], Awaitable[None]]"
    is_prompt: bool = False
    files: Sequence[Path] = ()
    """Those of the command line."""
    steering: bool = False
    """Whether the running agent may take it."""
    message: UserMessage | None = None
    """What the running agent was given for it."""

    @property
    def editable(self) -> str:
        return " ".join(filter(None, [self.text, *(f'@"{path}"' for path in self.files)]))


class Work:
    def __init__(
        self,
        editor: Editor,
        transcript: Transcript,
        on_end: Callable[[bool], None],
        abort: Callable[[], None],
    ) -> None:
        """`on_end` hears of each job's end, and whether the user interrupted it. `abort` ends a
        prompt that is no job, as an extension can start one."""
        self._editor, self._transcript = editor, transcript
        self._on_end, self._abort = on_end, abort
        self.activity = Activity()
        self.queue: deque[Waiting] = deque()
        self._job: asyncio.Task[bool] | None = None
        self._in_hand: list[Waiting] = []
        """The job's prompt, until the session has recorded it."""
        self._asides: dict[asyncio.Task[bool], bool] = {}
        """With whether the queue waits for each."""

    @property
    def busy(self) -> bool:
        return self._job is not None

    def submit(self, waiting: Waiting) -> None:
        self.queue.append(waiting)
        self._next()

    def start(self, doing: str, job: Job) -> None:
        self.activity.begin(doing)
        self._job = asyncio.create_task(self._reported(job))
        self._job.add_done_callback(self._ended)

    def aside(self, job: Job, holds_queue: bool = False) -> None:
        """Something that need not wait for the agent. What acts on the session holds the queue, so
        that no later message meets a half-made change or closes the session under it."""
        task = asyncio.create_task(self._reported(job))
        self._asides[task] = holds_queue
        task.add_done_callback(self._aside_ended)

    def recorded(self, message: UserMessage) -> None:
        if steered := next((w for w in self.queue if w.message is message), None):
            self.queue.remove(steered)
        else:
            self._in_hand.clear()

    def take_back(self) -> None:
        """Move every waiting message into the editor."""
        self._editor.put_back(*(waiting.editable for waiting in self.queue))
        self.queue.clear()

    def interrupt(self) -> None:
        self.take_back()
        for task in [self._job, *(task for task, holds in self._asides.items() if holds)]:
            if task and not task.cancelling():
                task.cancel()
        if not self._job:
            self._abort()

    async def stop(self) -> None:
        self.interrupt()
        for task in self._asides:
            task.cancel()
        if tasks := {*self._asides, *filter(None, [self._job])}:
            await asyncio.wait(tasks)

    def _next(self) -> None:
        if self.queue and not self._job and not any(self._asides.values()):
            waiting = self.queue.popleft()
            self._in_hand = [waiting] * waiting.is_prompt
            self.start("Working", lambda: waiting.run(waiting))

    def _aside_ended(self, task: "asyncio.Task[bool]") -> None:
        del self._asides[task]
        self._next()

    def _ended(self, job: "asyncio.Task[bool]") -> None:
        self._job = None
        for waiting in self.queue:  # what came too late to steer runs in its turn instead
            waiting.steering, waiting.message = False, None
        unsent, self._in_hand = self._in_hand, []
        if job.cancelled():  # the queue holds only what was sent after the interrupt
            self._transcript.warn("Interrupted.")
            self._editor.put_back(*(waiting.editable for waiting in unsent))
        elif not job.result():
            self.queue.extendleft(unsent)
            self.take_back()
        self.activity.end()
        self._next()
        self._on_end(job.cancelled())

    async def _reported(self, job: Job) -> bool:
        """Say whether it went well."""
        try:
            await job()
            return True
        except Exception as error:
            self._transcript.note(explained(error), "error")
            return False
