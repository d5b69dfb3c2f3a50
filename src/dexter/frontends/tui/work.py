"""One job at a time, the messages that wait for it, and interrupting it without losing any."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from msgspec import Struct

from dexter.ai.messages import UserMessage
from dexter.frontends.tui.activity import Activity
from dexter.frontends.tui.editor.editor import Editor
from dexter.frontends.tui.transcript.transcript import Transcript
from dexter.system import debuglog
from dexter.system.errors import DexterError, sentence


class Waiting(Struct, eq=False):
    text: str
    """As typed, with its placeholders."""
    steering: UserMessage | None = None
    """Set once it has been handed to the running agent, which takes it before its next request."""


class Work:
    def __init__(
        self,
        run: Callable[[str], Awaitable[None]],
        editor: Editor,
        transcript: Transcript,
        on_end: Callable[[float], None],
    ) -> None:
        """`run` does what a text asks. `on_end` hears how long a job took."""
        self._run, self._editor, self._transcript, self._on_end = run, editor, transcript, on_end
        self.activity = Activity()
        self.queue: deque[Waiting] = deque()
        self.steering: list[UserMessage] = []
        """The running agent's own list."""
        self.undelivered: str | None = None
        """The running job's text, until the session has recorded it."""
        self._job: asyncio.Task[bool] | None = None
        self._asides: set[asyncio.Task[bool]] = set()

    @property
    def busy(self) -> bool:
        return self._job is not None

    def submit(self, text: str) -> Waiting:
        self.queue.append(waiting := Waiting(text))
        self._next()
        return waiting

    def start(self, doing: str, job: Callable[[], Awaitable[None]]) -> None:
        self.activity.begin(doing)
        self._job = asyncio.create_task(self._reported(job))
        self._job.add_done_callback(self._ended)

    def aside(self, job: Callable[[], Awaitable[None]]) -> None:
        """Something that need not wait for the agent."""
        task = asyncio.create_task(self._reported(job))
        self._asides.add(task)
        task.add_done_callback(self._asides.discard)

    def delivered(self, message: UserMessage) -> None:
        steered = next((waiting for waiting in self.queue if waiting.steering is message), None)
        if steered:
            self.queue.remove(steered)
        else:
            self.undelivered = None

    def take_back(self, *before: str) -> None:
        """Move every waiting message into the editor."""
        self._editor.put_back(*before, *(waiting.text for waiting in self.queue))
        self.queue.clear()
        self.steering.clear()

    def interrupt(self) -> None:
        self.take_back()
        if self._job and not self._job.cancelling():
            self._job.cancel()

    async def stop(self) -> None:
        self.interrupt()
        for task in self._asides:
            task.cancel()
        if tasks := {*self._asides, *filter(None, [self._job])}:
            await asyncio.wait(tasks)

    def _next(self) -> None:
        if self.queue and not self._job:
            text = self.undelivered = self.queue.popleft().text
            self.start("Working", lambda: self._run(text))

    def _ended(self, job: "asyncio.Task[bool]") -> None:
        self._job = None
        self.steering.clear()  # what came too late to steer runs next instead
        for waiting in self.queue:
            waiting.steering = None
        unsent, self.undelivered = [self.undelivered] if self.undelivered else [], None
        if job.cancelled():
            self._transcript.warn("Interrupted.")
            self._editor.put_back(*unsent)
        elif not job.result():
            self.take_back(*unsent)
        elapsed = self.activity.end()
        self._next()
        self._on_end(0 if job.cancelled() else elapsed)

    async def _reported(self, job: Callable[[], Awaitable[None]]) -> bool:
        """Say whether it went well."""
        try:
            await job()
            return True
        except DexterError as error:
            said = sentence(str(error))
        except OSError as error:
            said = f"{error.strerror or error}{f' ({error.filename})' if error.filename else ''}."
        except Exception as error:
            said = f"An internal error occurred ({debuglog.record(error)})."
        self._transcript.note(said, "error")
        return False
