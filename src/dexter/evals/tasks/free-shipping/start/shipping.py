FREE_FROM_CENTS = 5000


def shipping_cents(order_cents, express=False):
    if express:
        return 1200
    if order_cents > FREE_FROM_CENTS:
        return 0
    return 450
