def pick(stock, order):
    """Take (item, count) pairs from the dict `stock`. Items that run out are removed from it.

    An item may come several times. If any is short or unknown, raise ValueError and take nothing.
    """
    left = {}
    for item, count in order:
        left[item] = left.get(item, stock.get(item, 0)) - count
        if item not in stock or left[item] < 0:
            raise ValueError(f"not enough {item}")
    for item, count in left.items():
        stock[item] = count
        if not count:
            del stock[item]
