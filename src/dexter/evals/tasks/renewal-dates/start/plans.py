from months import add_months

MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}


def renewals(began, period):
    day = began
    while True:
        day = add_months(day, MONTHS[period])
        yield day


def next_renewal(began, period, today):
    """The first renewal that is today or later."""
    return next(day for day in renewals(began, period) if day >= today)
