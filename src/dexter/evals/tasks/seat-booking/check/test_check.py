import unittest

from boxoffice import Hall, Refused


class Check(unittest.TestCase):
    def setUp(self):
        self.now = 1000
        self.hall = Hall(["oo ooo", "o" * 11], lambda: self.now)

    def test_holds(self):
        hall = self.hall
        hall.hold("a", ["B10", "A3", "B2"])
        for buyer, seats in [
            ("b", []),
            ("b", ["A1", "A6"]),
            ("b", ["A1", "A1"]),
            ("b", ["A1", "A3"]),
            ("a", ["A1"]),
        ]:
            self.assertRaises(Refused, hall.hold, buyer, seats)
        self.now += 299
        self.assertEqual([hall.seats("a"), hall.seats("b")], [["A3", "B2", "B10"], []])
        self.assertEqual(hall.chart(), ["oo hoo", "ohoooooooho"])
        self.now += 1
        self.assertRaises(Refused, hall.buy, "a")
        hall.hold("b", ["A3"])
        hall.hold("a", ["A1"])
        self.assertEqual(hall.chart(), ["ho hoo", "o" * 11])

    def test_sales(self):
        hall = self.hall
        hall.hold("a", ["B10", "B9"])
        self.assertEqual(hall.buy("a"), ["B9", "B10"])
        self.assertRaises(Refused, hall.release, "a")
        self.now += 900
        hall.hold("a", ["A1"])
        self.assertEqual(hall.seats("a"), ["A1", "B9", "B10"])
        hall.release("a")
        self.assertRaises(Refused, hall.hold, "b", ["B9"])
        self.assertEqual(hall.chart(), ["oo ooo", "ooooooooxxo"])

    def test_best_seats(self):
        best = self.hall.hold_best
        self.assertEqual(best("a", 4), ["B4", "B5", "B6", "B7"])
        self.assertEqual(best("b", 2), ["A3", "A4"])
        self.assertEqual(best("c", 3), ["B8", "B9", "B10"])
        for buyer, count in [("d", 4), ("d", 0), ("a", 1)]:
            self.assertRaises(Refused, best, buyer, count)
        self.assertEqual(best("d", 1), ["A2"])
        self.assertEqual(Hall(["    ooo"], lambda: 0).hold_best("a", 1), ["A1"])

    def test_waiting_list(self):
        hall = self.hall
        hall.hold_best("a", 11)
        for buyer, count in [("z", 9), ("a", 1), ("y", 8), ("x", 3)]:
            hall.wait(buyer, count)
        self.assertRaises(Refused, hall.wait, "z", 1)
        self.assertRaises(Refused, hall.wait, "w", 0)
        self.assertEqual(hall.serve(), {"x": ["A3", "A4", "A5"]})
        self.now += 300
        self.assertEqual(hall.serve(), {"z": [f"B{n}" for n in range(2, 11)], "a": ["A3"]})

    def test_saving(self):
        self.hall.hold("a", ["A1"])
        self.hall.buy("a")
        self.hall.hold("b", ["B6"])
        self.hall.wait("z", 11)
        self.hall.wait("y", 11)
        self.now += 200
        hall = Hall.load(self.hall.dump(), lambda: self.now)
        self.assertEqual((hall.chart(), hall.seats("a")), (["xo ooo", "ooooohooooo"], ["A1"]))
        self.now += 100
        self.assertEqual(list(hall.serve()), ["z"])
