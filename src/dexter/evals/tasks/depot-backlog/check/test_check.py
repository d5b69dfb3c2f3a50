import unittest
from datetime import date, datetime

from depot import bins, docks, manifest, pallets, picking, transit, weights


class Check(unittest.TestCase):
    def test_bins(self):
        walk = ["A2", "A10", "C11", "C9", "Z1", "Z3", "AA20", "AA3"]
        self.assertEqual(bins.route(sorted(walk * 2)), walk)

    def test_docks(self):
        self.assertEqual(
            docks.free_slots([(10, 11), (9, 14), (15, 16)], 8, 18), [(8, 9), (14, 15), (16, 18)]
        )
        self.assertEqual(docks.free_slots([(1, 2), (7, 9), (20, 22)], 8, 18), [(9, 18)])
        self.assertEqual(docks.free_slots([(8, 12), (12, 18)], 8, 18), [])

    def test_manifest(self):
        cells = ["Unit 4, Quay", None, 0, "a\\,b", "x\r\ny\rz\n"]
        self.assertEqual(manifest.line(cells), r"Unit 4\, Quay,,0,a\\\,b,x y z ")

    def test_pallets(self):
        self.assertEqual(
            pallets.stack([10, 6, 4, 1, 1, 1, 1], 10, 3), [[10], [6, 4], [1, 1, 1], [1]]
        )
        self.assertEqual(pallets.stack([], 10, 3), [])
        self.assertRaises(ValueError, pallets.stack, [1, 11], 10, 3)

    def test_picking(self):
        stock = {"nut": 5, "pin": 2}
        for order in ([("nut", 1), ("pin", 3)], [("nut", 3), ("nut", 3)], [("pin", 2), ("cap", 1)]):
            self.assertRaises(ValueError, picking.pick, stock, order)
            self.assertEqual(stock, {"nut": 5, "pin": 2})
        picking.pick(stock, [("pin", 1), ("nut", 2), ("pin", 1)])
        self.assertEqual(stock, {"nut": 3})

    def test_transit(self):
        # 1 March 2024 is a Friday, and the 6th is the holiday.
        for day, hour, days, wanted in [
            (2, 9, 1, 5),
            (1, 15, 0, 1),
            (1, 16, 0, 4),
            (1, 17, 2, 7),
            (6, 9, 1, 8),
            (3, 20, 0, 4),
        ]:
            promised = transit.promised(datetime(2024, 3, day, hour), days, [date(2024, 3, 6)])
            self.assertEqual(promised, date(2024, 3, wanted))

    def test_weights(self):
        texts = ["1.005 kg", "2.007kg", " 2,5  KG ", "0.2G", "3 t"]
        self.assertEqual([weights.grams(text) for text in texts], [1005, 2007, 2500, 1, 3_000_000])
        for text in ("", "5", "2 tins", "1.2.3 g", "-1 g"):
            self.assertRaises(ValueError, weights.grams, text)
