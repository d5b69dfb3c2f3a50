import unittest

from cache import Cache


class Forgetting(unittest.TestCase):
    def test_change_during_a_load(self):
        prices = [100, 120]

        def load(key):
            price = prices.pop(0)
            if prices:
                cache.forget(key)
            return price

        cache = Cache(load)
        cache.get("tea")
        self.assertEqual(cache.get("tea"), 120)
