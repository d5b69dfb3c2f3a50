"""A small project for `trove_query`, and reading its answers."""

from bench.trove import places
from tests.support.repos import write

CART = '''import math


class Cart:
    """What a customer is about to buy."""

    def total(self):
        return sum(priceWithTax(item) for item in self.items)
'''
TAX = """# Adds the value added tax.
def priceWithTax(item):
    return item.price * 1.2
"""
SHOP = {"shop/cart.py": CART, "shop/tax.py": TAX, "README.md": "# Shop\n\nIt sells teapots.\n"}


def put(files):
    for path, text in files.items():
        write(path, text)


async def found(caller, question, **arguments):
    """The files of an answer, the best first."""
    return places(await caller.ok("trove_query", question=question, **arguments))
