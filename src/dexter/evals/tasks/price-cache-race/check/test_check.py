import threading
import unittest
from unittest.mock import Mock

from cache import Cache
from shop import Shop

DEADLOCK_SECONDS = 5


def meanwhile(action, seconds=DEADLOCK_SECONDS):
    thread = threading.Thread(target=action, daemon=True)
    thread.start()
    thread.join(seconds)
    return thread


class Check(unittest.TestCase):
    def interrupted(self, action):
        """A cache that loaded "tea" while another thread ran `action`. Loads count from 1."""
        self.loads, stuck = [], []

        def load(key):
            self.loads.append(key)
            number = len(self.loads)
            if number == 1:
                stuck.append(meanwhile(lambda: action(cache)).is_alive())
            return number

        cache = Cache(load)
        cache.get("tea")
        self.assertEqual(stuck, [False])
        return cache

    def test_forget_or_clear_during_a_load(self):
        for action in (lambda cache: cache.forget("tea"), lambda cache: cache.clear()):
            cache = self.interrupted(action)
            self.assertEqual([cache.get("tea"), cache.get("tea")], [2, 2])

    def test_old_load_does_not_replace_a_newer_one(self):
        cache = self.interrupted(lambda cache: (cache.forget("tea"), cache.get("tea")))
        self.assertEqual(cache.get("tea"), 2)

    def test_other_keys_are_not_disturbed(self):
        cache = self.interrupted(lambda cache: (cache.get("jam"), cache.forget("jam")))
        self.assertEqual((cache.get("tea"), self.loads), (1, ["tea", "jam"]))

    def test_errors_and_none(self):
        cache = Cache(Mock(side_effect=[OSError(), None, 5]))
        self.assertRaises(OSError, cache.get, "tea")
        self.assertEqual([cache.get("tea"), cache.get("tea")], [None, None])

    def test_price_is_read_during_a_write(self):
        rows, readers = {"tea": 100}, []

        def write(sku, cents):
            # A shop may make readers wait for the write, so this does not insist that it ends.
            readers.append(meanwhile(lambda: shop.price(sku), seconds=0.5))
            rows[sku] = cents

        shop = Shop(Mock(read=rows.get, write=write))
        shop.set_price("tea", 120)
        readers[0].join(DEADLOCK_SECONDS)
        self.assertEqual(shop.price("tea"), 120)
