import importlib
import sys
import unittest
from datetime import date

sys.modules["clinic.legacy"] = None  # importing it now fails
day = date.fromisoformat


class Check(unittest.TestCase):
    def setUp(self):
        self.module = importlib.import_module("clinic." + self.id().rpartition("test_")[2])

    def test_boarding(self):
        bill = self.module.bill
        self.assertEqual(bill(day("2024-02-28"), day("2024-03-03"), 10), 60)
        self.assertEqual(bill(day("2024-03-04"), day("2024-03-04"), 10), 10)
        self.assertRaises(ValueError, bill, day("2024-03-04"), day("2024-03-03"), 10)

    def test_boosters(self):
        due, today = self.module.due, day("2023-01-01")
        self.assertEqual(due(day("2022-08-31"), 6, today), day("2023-03-03"))
        self.assertEqual(due(day("2022-12-15"), 12, today), day("2023-12-15"))
        self.assertEqual([due(None, 6, today), due(day("2020-01-01"), 6, today)], [today, today])

    def test_intake(self):
        self.assertEqual(
            self.module.birthdays(
                ["1/2/49", "soon", "3/4/50", "30/2/2020", "29/02/2020", "1/13/20"]
            ),
            [None, None, None, day("1950-04-03"), day("2020-02-29"), day("2049-02-01")],
        )

    def test_invoices(self):
        issued = ["2024-01-31", "2024-02-10", "2024-10-01", "2024-11-30", "2024-12-05"]
        wanted = ["2024-02-29", "2024-03-29", "2024-11-29", "2024-12-31", "2025-01-31"]
        self.assertEqual([self.module.pay_by(day(text)) for text in issued], list(map(day, wanted)))
        self.assertEqual(self.module.reference(day("2024-03-05"), 7), "240305-007")
        self.assertEqual(self.module.reference(day("2009-03-05"), 7), "90305-007")

    def test_patients(self):
        age, born = self.module.age, day("2020-02-29")
        days = ["2020-02-28", "2020-03-05", "2020-03-06", "2021-02-28", "2021-03-01", "2024-02-29"]
        self.assertEqual(
            [age(born, day(text)) for text in days], ["unknown", "0 w", "1 w", "52 w", "1 y", "4 y"]
        )
        self.assertEqual(age(None, born), "unknown")

    def test_rota(self):
        days = ["2022-01-01", "2022-01-02", "2023-01-01", "2024-12-31", "2028-12-31"]
        self.assertEqual(
            [self.module.on_call(day(text), range(99)) for text in days], [1, 2, 1, 53, 54]
        )
        for text in ("2023-12-31", "2024-01-06"):
            self.assertEqual(self.module.week_start(day(text)), day("2023-12-31"))
