"""What a `subagent` call has reported of its tasks."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from dexter.agent import events
from dexter.ai.messages import text_of
from dexter.ai.prompt import INTERRUPTED


class TaskState(Struct, frozen=True, rename="camel"):
    name: str
    task: str
    status: str
    activity: str = ""
    error: str | None = None
    duration_ms: int = 0
    tokens: int = 0
    cost: float | None = 0
    estimated: bool = False

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def went_wrong(self) -> bool:
        return self.ended and self.status != "done"


class _Details(Struct, frozen=True):
    tasks: list[TaskState]


def tasks_in(result: events.ToolContent) -> list[TaskState]:
    """Empty if the call was refused, or came from another program's tool of that name."""
    try:
        return msgspec.convert(result.details, _Details).tasks
    except msgspec.ValidationError:
        return []


def answers_in(result: events.ToolContent, tasks: Sequence[TaskState]) -> list[str]:
    """What the model was told under each task's heading. A long result may have lost some."""
    text, at, spans = f"\n\n{text_of(result.content).removesuffix(INTERRUPTED)}\n", 0, {}
    for number, task in enumerate(tasks):
        heading = f"\n\n## {task.name}: {task.status}"
        if (start := text.find(f"{heading}\n", at)) >= 0:
            spans[number] = start, (at := start + len(heading))
    ends = dict(zip(spans, [*(start for start, _ in spans.values()), None][1:], strict=True))
    return [text[spans[n][1] : ends[n]].strip() if n in spans else "" for n in range(len(tasks))]
