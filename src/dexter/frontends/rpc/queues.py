"""Steering and follow-up messages. Each stays here until the session records it."""

from typing import Literal

from dexter.ai.messages import UserMessage, blocks_of, text_of
from dexter.frontends.rpc.records import Output, present

Kind = Literal["steering", "followUp"]
Mode = Literal["all", "one-at-a-time"]


class Queues:
    def __init__(self, output: Output) -> None:
        self._output = output
        self.modes: dict[Kind, Mode] = {"steering": "one-at-a-time", "followUp": "one-at-a-time"}
        self._waiting: dict[Kind, list[UserMessage]] = {"steering": [], "followUp": []}

    def __len__(self) -> int:
        return sum(map(len, self._waiting.values()))

    def add(self, kind: Kind, message: UserMessage) -> None:
        self._waiting[kind].append(message)
        self._tell()

    def due(self, finished: bool) -> list[UserMessage]:
        """What the next request should carry. Follow-ups wait until the agent has `finished`."""
        kind: Kind = "followUp" if finished and not self._waiting["steering"] else "steering"
        return self._waiting[kind][: None if self.modes[kind] == "all" else 1]

    def recorded(self, message: UserMessage) -> None:
        for waiting in self._waiting.values():
            if any(one is message for one in waiting):
                waiting[:] = [one for one in waiting if one is not message]
                self._tell()

    def clear(self) -> dict[str, list[str]]:
        """Returns the texts that were waiting."""
        texts, self._waiting = self._texts(), {"steering": [], "followUp": []}
        self._tell()
        return texts

    def _texts(self) -> dict[str, list[str]]:
        return {kind: [text_of(blocks_of(m)) for m in of] for kind, of in self._waiting.items()}

    def _tell(self) -> None:
        self._output.write(present(type="queue_update", **self._texts()))
