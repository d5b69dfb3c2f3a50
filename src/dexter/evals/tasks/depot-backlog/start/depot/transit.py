from datetime import timedelta


def promised(handed_in, days, holidays=()):
    """The date that is `days` working days after a parcel leaves. `days` may be 0.

    It leaves on the day of `handed_in` if that is a working day and the time is before 16:00, and
    otherwise on the next working day. Working days are Monday to Friday, except `holidays`.
    """
    day = handed_in.date()
    if handed_in.hour > 16:
        day += timedelta(days=1)
    while days:
        day += timedelta(days=1)
        if day.weekday() < 5 and day not in holidays:
            days -= 1
    return day
