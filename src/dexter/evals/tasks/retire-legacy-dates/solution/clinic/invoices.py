from datetime import date, timedelta


def pay_by(issued):
    years, month = divmod(issued.month + 1, 12)
    day = date(issued.year + years, month + 1, 1) - timedelta(1)
    return day - timedelta(max(0, day.weekday() - 4))


def reference(issued, number):
    return f"{int(issued.strftime('%y%m%d'))}-{number:03}"
