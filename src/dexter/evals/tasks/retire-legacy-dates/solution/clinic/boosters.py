from datetime import date, timedelta


def due(last_shot, months, today):
    if last_shot is None:
        return today
    years, month = divmod(last_shot.month - 1 + months, 12)
    return max(today, date(last_shot.year + years, month + 1, 1) + timedelta(last_shot.day - 1))
