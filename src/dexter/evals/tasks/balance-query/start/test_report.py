import unittest

import report


class Balances(unittest.TestCase):
    def test_order_paid_in_two_parts(self):
        db = report.create()
        self.addCleanup(db.close)
        db.executescript("""
            INSERT INTO customers VALUES (1, 'Bakery');
            INSERT INTO orders VALUES (1, 1, '2024-03-01 09:30:00', 50, NULL);
            INSERT INTO lines VALUES (1, 2, 100), (1, 1, 700);
            INSERT INTO payments VALUES (1, '2024-03-02 10:00:00', 300);
            INSERT INTO payments VALUES (1, '2024-03-09 10:00:00', 400);
        """)
        self.assertEqual(report.balances(db, "2024-03-31"), [("Bakery", 950, 700, 250)])
