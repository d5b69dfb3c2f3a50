from . import legacy


def bill(arrives, leaves, cents):
    days = legacy.span(arrives, leaves)
    if days < 1:
        raise ValueError("the stay ends before it starts")
    extra = sum(legacy.weekday(legacy.add(arrives, n)) == 0 for n in range(days))
    return (days + extra) * cents
