import unittest
from unittest.mock import Mock

from catalog import Catalog
from quote import quote

ROWS = {"cart": (500, [("wheel", 4), ("bolt", 2)]), "wheel": (30, [("bolt", 5)]), "bolt": (2, [])}


class Quote(unittest.TestCase):
    def test_cart(self):
        catalog = Mock(wraps=Catalog(ROWS))
        self.assertEqual(quote(catalog, [("cart", 1)]), {"materials": 44, "labour": 620})
        self.assertEqual(catalog.fetch.call_count, 3)
