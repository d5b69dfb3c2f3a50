import unittest

from shipping import shipping_cents


class Check(unittest.TestCase):
    def test_standard(self):
        self.assertEqual([shipping_cents(n) for n in (4999, 5000, 5001)], [450, 0, 0])

    def test_express(self):
        self.assertEqual([shipping_cents(n, express=True) for n in (10, 5000)], [1200, 1200])
