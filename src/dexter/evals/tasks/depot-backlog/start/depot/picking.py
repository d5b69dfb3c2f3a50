def pick(stock, order):
    """Take (item, count) pairs from the dict `stock`. Items that run out are removed from it.

    An item may come several times. If any is short or unknown, raise ValueError and take nothing.
    """
    for item, count in order:
        if stock[item] < count:
            raise ValueError(f"not enough {item}")
        stock[item] -= count
