import unittest

from packing import crates_needed


class Check(unittest.TestCase):
    def test_counts(self):
        self.assertEqual([crates_needed(n) for n in (0, 1, 12, 24, 25)], [0, 1, 1, 2, 3])
        self.assertEqual(crates_needed(13, 6), 3)

    def test_size_is_still_checked(self):
        self.assertRaises(ValueError, crates_needed, 5, 0)
