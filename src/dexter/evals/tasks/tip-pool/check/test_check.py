import unittest

from payroll import minutes_by_badge, share_tips


class Check(unittest.TestCase):
    def test_proportions(self):
        self.assertEqual(
            share_tips(100, {"a": 4, "b": 2, "c": 1, "d": 0}), {"a": 57, "b": 29, "c": 14, "d": 0}
        )

    def test_ties(self):
        self.assertEqual(share_tips(5, {"c": 1, "b": 1, "a": 1}), {"a": 2, "b": 2, "c": 1})
        self.assertEqual(share_tips(2, {"a": 1, "b": 3}), {"a": 0, "b": 2})

    def test_cap(self):
        minutes = {"a": 60, "b": 25, "c": 10, "d": 5}
        self.assertEqual(share_tips(100, minutes, cap=33), {"a": 33, "b": 33, "c": 23, "d": 11})
        self.assertEqual(share_tips(100, minutes, cap=25), dict.fromkeys("abcd", 25))
        self.assertEqual(minutes, {"a": 60, "b": 25, "c": 10, "d": 5})

    def test_large_amounts(self):
        self.assertEqual(
            share_tips(3 * 10**20 + 1, {"a": 1, "b": 2}), {"a": 10**20, "b": 2 * 10**20 + 1}
        )

    def test_empty_pool(self):
        self.assertEqual(share_tips(0, {}), {})
        self.assertEqual(share_tips(0, {"a": 0}), {"a": 0})

    def test_refusals(self):
        for case in [
            (-1, {"a": 1}),
            (5, {"a": 3, "b": -1}),
            (5, {}),
            (5, {"a": 0}),
            (5, {"a": 1, "b": 0}, 4),
            (5, {"a": 1}, 0),
        ]:
            self.assertRaises(ValueError, share_tips, *case)

    def test_minutes_still_work(self):
        self.assertEqual(minutes_by_badge([("a", 1380, 60), ("a", 0, 5)]), {"a": 125})
