from collections import namedtuple

# `cents` is a bought part's price, or the labour of assembling one from its `children`.
Part = namedtuple("Part", "cents children")


class Catalog:
    def __init__(self, rows):
        self.rows = rows

    def fetch(self, number):
        """The part, with its children as (number, quantity) pairs. Raises KeyError if unknown."""
        return Part(*self.rows[number])
