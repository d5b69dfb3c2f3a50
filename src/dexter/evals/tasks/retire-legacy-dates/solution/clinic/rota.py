from datetime import timedelta


def on_call(day, teams):
    week = (day - week_start(day.replace(month=1, day=1))).days // 7 + 1
    return teams[week % len(teams)]


def week_start(day):
    return day - timedelta(day.isoweekday() % 7)
