"""The one way to run an agent: a task goes in and a result comes out."""

from collections.abc import Sequence
from pathlib import Path

from dexter.agent import events
from dexter.agent.result import Result
from dexter.runtime.assembly import open_session
from dexter.runtime.options import Options


class Task(Options, frozen=True):
    """A prompt, with every field of `Options` as a keyword."""

    prompt: str
    files: Sequence[str | Path] = ()
    """Text files and images to send with the prompt."""


async def run(task: Task, on_event: events.Listener | None = None) -> Result:
    """Raises `InputError` if the task is invalid; any other ending is in the result's status."""
    async with open_session(task, on_event) as session:
        return await session.prompt(task.prompt, task.files)
