import unittest
from datetime import datetime, timedelta

from pager import should_ring

MONDAY = datetime(2024, 1, 1)


def quiet(*rules, urgent=False):
    """The hours of the week, from Monday 00:00, at which the pager is silent."""
    return [n for n in range(168) if not should_ring(rules, MONDAY + timedelta(hours=n), urgent)]


class Check(unittest.TestCase):
    def test_overnight(self):
        self.assertEqual(quiet("fri 22:00-07:00"), list(range(118, 127)))
        self.assertEqual(quiet("mon 22:00-00:00"), [22, 23])

    def test_over_the_end_of_the_week(self):
        self.assertEqual(quiet("sun-mon 23:00-02:00"), [0, 1, 23, 24, 25, 167])

    def test_whole_day(self):
        self.assertEqual(quiet("sat 09:00-09:00"), list(range(129, 153)))

    def test_daytime(self):
        self.assertEqual(quiet("mon,wed 12:00-13:00", "tue 00:30-02:30"), [12, 25, 26, 60])

    def test_urgent(self):
        self.assertEqual(quiet("mon-sun 22:00-07:00", urgent=True), [])
