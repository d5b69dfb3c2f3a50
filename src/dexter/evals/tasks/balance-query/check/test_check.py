import unittest

import report

EARLY, LAST, LATE = "2024-03-01 09:30:00", "2024-03-31 23:59:59", "2024-04-01 00:00:00"


def balances(**tables):
    db = report.create()
    for table, rows in {"customers": [(1, "Mill")], **tables}.items():
        db.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)
    rows = report.balances(db, "2024-03-31")
    db.close()
    return rows


class Check(unittest.TestCase):
    def test_equal_amounts_all_count(self):
        rows = balances(
            orders=[(1, 1, EARLY, 50, None), (2, 1, EARLY, 50, None)],
            lines=[(1, 2, 100), (1, 2, 100), (2, 1, 200)],
            payments=[(1, EARLY, 100), (1, EARLY, 100), (2, EARLY, 100)],
        )
        self.assertEqual(rows, [("Mill", 700, 300, 400)])

    def test_cancelled_order(self):
        rows = balances(
            orders=[(1, 1, EARLY, 50, EARLY)],
            lines=[(1, 1, 500)],
            payments=[(1, EARLY, 550), (1, EARLY, -200)],
        )
        self.assertEqual(rows, [("Mill", 0, 350, -350)])

    def test_last_day_counts(self):
        rows = balances(
            orders=[(1, 1, LAST, 5, None), (2, 1, LATE, 7, None)],
            lines=[(1, 1, 100), (2, 1, 900)],
            payments=[(1, LAST, 30), (1, LATE, 40)],
        )
        self.assertEqual(rows, [("Mill", 105, 30, 75)])

    def test_every_customer_has_a_row(self):
        rows = balances(
            customers=[(1, "Mill"), (2, "Mill"), (3, "Dairy"), (4, "Yard")],
            orders=[(1, 1, EARLY, 5, None), (2, 4, EARLY, 9, None), (3, 3, LATE, 1, None)],
        )
        self.assertEqual(
            rows, [("Yard", 9, 0, 9), ("Mill", 5, 0, 5), ("Dairy", 0, 0, 0), ("Mill", 0, 0, 0)]
        )
