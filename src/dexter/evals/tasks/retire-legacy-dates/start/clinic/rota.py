from . import legacy


def on_call(day, teams):
    return teams[legacy.week(day) % len(teams)]


def week_start(day):
    return legacy.add(day, -legacy.weekday(day))
