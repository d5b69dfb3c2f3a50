import unittest
from datetime import date
from itertools import islice

from plans import next_renewal, renewals

CASES = [
    ("2023-01-31", "monthly", "2023-02-28 2023-03-31 2023-04-30 2023-05-31"),
    ("2023-11-30", "monthly", "2023-12-30 2024-01-30 2024-02-29 2024-03-30"),
    ("2023-02-28", "monthly", "2023-03-28 2023-04-28 2023-05-28 2023-06-28"),
    ("2023-12-31", "quarterly", "2024-03-31 2024-06-30 2024-09-30 2024-12-31"),
    ("2024-02-29", "yearly", "2025-02-28 2026-02-28 2027-02-28 2028-02-29"),
]


class Check(unittest.TestCase):
    def test_renewals(self):
        for began, period, wanted in CASES:
            days = islice(renewals(date.fromisoformat(began), period), 4)
            self.assertEqual(" ".join(map(str, days)), wanted)

    def test_next_renewal(self):
        for today in (date(2024, 7, 1), date(2024, 7, 31)):
            self.assertEqual(next_renewal(date(2023, 1, 31), "monthly", today), date(2024, 7, 31))
