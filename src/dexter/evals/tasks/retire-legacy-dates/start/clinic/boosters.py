from . import legacy


def due(last_shot, months, today):
    if not last_shot:
        return today
    year, month, number = legacy.parts(last_shot)
    return max(today, legacy.make(year, month + months, number))
