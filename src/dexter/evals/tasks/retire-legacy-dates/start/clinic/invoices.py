from . import legacy


def pay_by(issued):
    year, month, _ = legacy.parts(issued)
    day = legacy.make(year, month + 2, 0)
    while legacy.weekday(day) % 6 == 0:
        day = legacy.add(day, -1)
    return day


def reference(issued, number):
    return f"{issued % 1000000}-{number:03}"
