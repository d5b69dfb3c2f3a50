from cache import Cache


class Shop:
    def __init__(self, database):
        self.database = database
        self.prices = Cache(database.read)

    def price(self, sku):
        return self.prices.get(sku)

    def set_price(self, sku, cents):
        self.database.write(sku, cents)
        self.prices.forget(sku)
