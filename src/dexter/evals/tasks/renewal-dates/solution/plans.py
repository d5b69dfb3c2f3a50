from months import add_months

MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}


def renewals(began, period):
    months = 0
    while True:
        months += MONTHS[period]
        yield add_months(began, months)


def next_renewal(began, period, today):
    """The first renewal that is today or later."""
    return next(day for day in renewals(began, period) if day >= today)
