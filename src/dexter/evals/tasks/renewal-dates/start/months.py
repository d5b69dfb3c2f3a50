import calendar


def add_months(day, months):
    years, month = divmod(day.month + months, 12)
    year = day.year + years
    last = calendar.monthrange(year, month)[1]
    return day.replace(year=year, month=month, day=min(day.day, last))
