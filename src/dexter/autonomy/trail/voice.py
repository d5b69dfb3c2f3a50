"""A loop's voice, which its trail hears too."""

from pathlib import Path

from dexter.autonomy.pause import check_not_paused
from dexter.autonomy.repository import Repository
from dexter.autonomy.trail import asking
from dexter.autonomy.trail.entries import Told
from dexter.autonomy.trail.writing import current
from dexter.autonomy.voice import Voice
from dexter.system.text import printable


class TrailedVoice:
    def __init__(self, voice: Voice) -> None:
        self._voice, self._trail = voice, current()

    def tell(self, line: str) -> None:
        self._trail.add(Told(text=printable(line)))
        self._voice.tell(line)

    def doing(self, activity: str) -> None:
        self._voice.doing(activity)

    def require_answers(self) -> None:
        if not asking.is_attended():
            self._voice.require_answers()

    async def ask(self, question: str, default: str) -> str:
        asked = asking.question("clarification", question, default=default)
        if asking.is_attended():
            return await asking.answer_to(asked, self.tell, self._check_not_paused) or ""
        with asking.shown(asked) as answered:
            answered(answer := await self._voice.ask(question, default))
        return answer

    def _check_not_paused(self) -> None:
        if self._trail.summary and (placed := self._trail.summary.placed):
            check_not_paused(Repository(Path(placed.checkout), Path(placed.repository)))
