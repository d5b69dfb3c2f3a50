"""The scripted model as the page shows it: it speaks, at a reader's pace, and has a second way to
build the goal, so that two versions differ and their merge has a conflict to resolve."""

import re

from dexter.demo import model, project
from dexter.testing import Call, Reply, Request, Step

PIECE_CHARS = 12
PAUSE_SECONDS = 0.1
_CONFLICT = re.compile(r"^<{7} .*?^={7}\n(.*?)^>{7} [^\n]*\n?", re.DOTALL | re.MULTILINE)


class Performer:
    def __init__(self, pause: float = PAUSE_SECONDS) -> None:
        self._pause = pause
        self._tops = 0

    def __call__(self, request: Request) -> Step:
        prompt, turn = model.asked(request)
        if prompt.startswith("Resolve the conflicts"):
            return self._paced(*_resolving(prompt, turn, request))
        stage, feature, phase = model.position(prompt)
        steps, step = model.steps(prompt), "fix" if stage == "implement" and not phase else stage
        if (step, feature) == ("implement", "top"):
            self._tops += not turn
            if self._tops % 2 == 0:
                steps, step = model.edit(*project.OTHER_TOP_COMMAND), "again"
        opening, closing = project.WORDS[step]
        if turn >= len(steps):
            return self._paced(closing)
        return self._paced("" if turn else opening, steps[turn])

    def _paced(self, text: str, *calls: Call) -> Reply:
        """A call alone is not shown until it is whole, so it comes in fewer pieces."""
        size = PIECE_CHARS if text else 10 * PIECE_CHARS
        return Reply(text, calls, piece_chars=size, pause_seconds=self._pause)


def _resolving(prompt: str, turn: int, request: Request) -> tuple[str, *tuple[Call, ...]]:
    """It reads each file, and then takes the branch's side of each conflict."""
    paths = re.findall(r"^- (.*)", prompt.rpartition("## Conflicted files")[2], re.MULTILINE)
    opening, closing = project.WORDS["resolve"]
    if turn == 0:
        return opening, *(Call("read", {"path": path}) for path in paths)
    if turn > 1:
        return (closing,)
    texts = [each["content"] for each in request.json["messages"] if each["role"] == "tool"]
    edits = ([{"oldText": m[0], "newText": m[1]} for m in _CONFLICT.finditer(t)] for t in texts)
    return "", *(Call("edit", {"path": p, "edits": e}) for p, e in zip(paths, edits, strict=False))
