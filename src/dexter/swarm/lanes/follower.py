"""What a lane has said so far and how it ended, whichever its format."""

from typing import Any

from dexter.agent.events import Status
from dexter.swarm.lanes.meter import Meter
from dexter.swarm.reporter import Reporter


class Follower:
    def __init__(self, meter: Meter, reporter: Reporter) -> None:
        self.meter, self.reporter = meter, reporter
        self.ending: tuple[Status, str | None] | None = None
        """The status, and the error."""
        self.output: Any = None
        """The value for the schema, where a lane gives it apart from its words."""
        self._words: list[str] = []
        self._anew = True

    @property
    def words(self) -> str:
        return "".join(self._words)

    def asks(self) -> None:
        """A request to the model leaves. Raises `LimitReached` if the lane must stop."""
        self._anew = True
        self.reporter.doing("waiting for the model")
        self.meter.begin()

    def says(self, text: str, *, anew: bool = False) -> None:
        if anew := anew or self._anew:
            self._words.clear()
        self._words.append(text)
        self._anew = False
        self.meter.wrote(text)
        self.reporter.says(text, anew=anew)

    def ends(self, status: Status, error: str | None = None) -> None:
        self.ending = status, error
