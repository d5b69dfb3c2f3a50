import unittest

from speed import knots_to_kmh


class Check(unittest.TestCase):
    def test_values(self):
        for knots, kmh in [(0, 0), (1, 1.852), (12.5, 23.15)]:
            self.assertAlmostEqual(knots_to_kmh(knots), kmh)
