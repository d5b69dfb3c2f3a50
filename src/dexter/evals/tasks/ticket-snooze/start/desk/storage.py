import json
from datetime import datetime
from pathlib import Path

from .tickets import Ticket


def load(path):
    rows = json.loads(Path(path).read_text()) if Path(path).exists() else []
    tickets = [Ticket(**{**row, "opened": datetime.fromisoformat(row["opened"])}) for row in rows]
    return {ticket.id: ticket for ticket in tickets}


def save(path, tickets):
    rows = [{**vars(ticket), "opened": ticket.opened.isoformat()} for ticket in tickets.values()]
    Path(path).write_text(json.dumps(rows))
