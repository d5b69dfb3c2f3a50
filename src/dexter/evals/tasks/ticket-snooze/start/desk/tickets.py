from dataclasses import dataclass, field
from datetime import datetime


@dataclass
class Ticket:
    id: int
    subject: str
    opened: datetime
    closed: bool = False
    replies: list = field(default_factory=list)
