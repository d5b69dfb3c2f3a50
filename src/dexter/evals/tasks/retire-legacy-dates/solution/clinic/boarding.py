from datetime import timedelta


def bill(arrives, leaves, cents):
    days = (leaves - arrives).days + 1
    if days < 1:
        raise ValueError("the stay ends before it starts")
    sundays = sum((arrives + timedelta(n)).weekday() == 6 for n in range(days))
    return (days + sundays) * cents
