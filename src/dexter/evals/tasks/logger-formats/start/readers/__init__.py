def reading(station, minute, tenths):
    if not 0 <= minute < 1440:
        raise ValueError(f"minute {minute} is outside the day")
    return station, minute, tenths


def lines(text):
    return [line for line in text.splitlines() if line.strip()]
