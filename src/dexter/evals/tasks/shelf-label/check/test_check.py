import unittest

import labels


class Check(unittest.TestCase):
    def test_label(self):
        self.assertEqual(labels.shelf_label("b", 7), "B-7")
        self.assertEqual(labels.shelf_label("kd", 120), "KD-120")

    def test_aisle_still_works(self):
        self.assertEqual(labels.aisle_of("KD-120"), "kd")
