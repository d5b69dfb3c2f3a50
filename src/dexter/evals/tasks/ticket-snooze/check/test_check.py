import json
import tempfile
import unittest
from datetime import datetime
from pathlib import Path

from desk.api import handle
from desk.service import Desk


def at(hour):
    return f"2024-05-02T{hour:02}:00:00+00:00"


class Check(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name, "desk.json")
        old = [
            {"id": n, "subject": "s", "opened": at(n), "closed": False, "replies": []}
            for n in (1, 2)
        ]
        self.path.write_text(json.dumps(old))

    def ask(self, hour, request, **body):
        """Every request follows a restart."""
        return handle(Desk(self.path, lambda: datetime.fromisoformat(at(hour))), request, body)

    def queue(self, hour):
        return [ticket["id"] for ticket in self.ask(hour, "GET /queue")[1]]

    def test_snooze_and_return(self):
        status, ticket = self.ask(3, "POST /tickets/1/snooze", until="2024-05-02T09:00:00+02:00")
        self.assertEqual((status, ticket["snoozed_until"]), (200, at(7)))
        self.assertIsNone(self.ask(4, "POST /tickets", subject="s")[1]["snoozed_until"])
        self.assertEqual([self.queue(6), self.queue(7)], [[2, 3], [2, 3, 1]])
        ticket = self.ask(7, "GET /tickets/1")[1]
        self.assertEqual((ticket["snoozed_until"], ticket["opened"]), (None, at(1)))
        self.ask(8, "POST /tickets", subject="s")
        self.ask(9, "POST /tickets/1/reply", author="customer")
        self.assertEqual(self.queue(9), [2, 3, 1, 4])

    def test_snooze_again(self):
        self.ask(3, "POST /tickets/1/snooze", until=at(20))
        self.ask(3, "POST /tickets/1/snooze", until="2024-05-02T05:00:00Z")
        self.assertEqual([self.queue(4), self.queue(5)], [[2], [2, 1]])

    def test_replies(self):
        self.ask(3, "POST /tickets/1/snooze", until=at(20))
        self.assertEqual(
            self.ask(4, "POST /tickets/1/reply", author="staff")[1]["snoozed_until"], at(20)
        )
        self.assertIsNone(
            self.ask(5, "POST /tickets/1/reply", author="customer")[1]["snoozed_until"]
        )
        self.ask(6, "POST /tickets", subject="s")
        self.ask(7, "POST /tickets/2/reply", author="customer")
        self.assertEqual([self.queue(7), self.queue(21)], [[2, 1, 3]] * 2)

    def test_closing(self):
        self.ask(3, "POST /tickets/1/snooze", until=at(9))
        self.assertIsNone(self.ask(4, "POST /tickets/1/close")[1]["snoozed_until"])
        self.assertEqual(self.ask(5, "POST /tickets/1/snooze", until=at(9))[0], 409)
        self.assertEqual(self.queue(10), [2])

    def test_refusals(self):
        for until in (at(3), "2024-05-02T04:00:00+02:00", "2024-05-03T09:00:00", "soon", 7, None):
            self.assertEqual(self.ask(3, "POST /tickets/1/snooze", until=until)[0], 400, until)
        self.assertEqual(self.ask(3, "POST /tickets/1/snooze")[0], 400)
        self.assertEqual(self.ask(3, "POST /tickets/8/snooze", until=at(9))[0], 404)
        self.assertEqual(self.queue(3), [1, 2])
