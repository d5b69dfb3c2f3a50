from dataclasses import dataclass, field
from datetime import datetime


@dataclass
class Ticket:
    id: int
    subject: str
    opened: datetime
    closed: bool = False
    replies: list = field(default_factory=list)
    wakes: float = 0  # seconds since 1970; stays after the snooze, as the place in the queue

    def snoozed(self, now):
        return not self.closed and self.wakes > now.timestamp()
