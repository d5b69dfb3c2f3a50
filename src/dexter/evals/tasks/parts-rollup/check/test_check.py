import sys
import unittest
from collections import Counter

from catalog import Catalog
from costing import CycleError, purchases, unit_cost
from quote import quote

MOST_STEPS = 300_000  # a walk of every path through the ladder takes 2**40
CART = {
    "cart": (500, [("seat", 1), ("wheel", 4), ("bolt", 2), ("wheel", 1)]),
    "wheel": (30, [("bolt", 5), ("axle", 1)]),
    "seat": (70, []),
    "bolt": (2, []),
    "axle": (9, []),
}


class Counted(Catalog):
    def __init__(self, rows):
        super().__init__(rows)
        self.asked = Counter()

    def fetch(self, number):
        self.asked[number] += 1
        return super().fetch(number)


class Check(unittest.TestCase):
    def measured(self, function, rows, argument):
        catalog, steps = Counted(rows), 0

        def step(*_):
            nonlocal steps
            steps += 1
            if steps > MOST_STEPS:
                raise AssertionError("too many steps")
            return step

        sys.settrace(step)
        try:
            result = function(catalog, argument)
        finally:
            sys.settrace(None)
        self.assertEqual(set(catalog.asked.values()), {1})
        return result

    def test_results(self):
        self.assertEqual(self.measured(unit_cost, CART, "cart"), 819)
        bought = self.measured(purchases, CART, "cart")
        self.assertEqual(list(bought.items()), [("seat", 1), ("bolt", 27), ("axle", 5)])
        order = [("wheel", 2), ("cart", 1), ("bolt", 3), ("wheel", 1)]
        self.assertEqual(self.measured(quote, CART, order), {"materials": 232, "labour": 740})

    def test_ladder(self):
        rows = {
            f"{side}{n}": (0, [(f"a{n + 1}", 1), (f"b{n + 1}", 1)])
            for n in range(40)
            for side in "ab"
        }
        rows.update(a40=(1, []), b40=(2, []))
        self.assertEqual(self.measured(unit_cost, rows, "a0"), 3 * 2**39)
        self.assertEqual(self.measured(purchases, rows, "a0"), {"a40": 2**39, "b40": 2**39})
        self.assertEqual(
            self.measured(quote, rows, [("a0", 2)]), {"materials": 3 * 2**40, "labour": 0}
        )

    def test_nothing_is_remembered(self):
        catalog = Catalog(dict(CART))
        for cents in (2, 3):
            catalog.rows["bolt"] = (cents, [])
            self.assertEqual(unit_cost(catalog, "wheel"), 39 + 5 * cents)
            self.assertEqual(quote(catalog, [("bolt", 1)])["materials"], cents)

    def test_errors(self):
        catalog = Catalog({**CART, "axle": (9, [("wheel", 1)])})
        for function in (unit_cost, purchases, lambda given, number: quote(given, [(number, 1)])):
            self.assertRaisesRegex(CycleError, "wheel", function, catalog, "cart")
            self.assertRaises(KeyError, function, catalog, "sail")
