"""Amounts in few characters."""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return (
        f"{hours}h {minutes:02}m" if hours else f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
    )


def short_count(count: int) -> str:
    for size, letter in ((1_000_000, "M"), (1000, "k")):
        if count >= size * 0.9995:
            return f"{count / size:.{int(count < 10 * size)}f}".removesuffix(".0") + letter
    return str(count)


def age(seconds: float) -> str:
    for size, unit in ((86_400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= size:
            return f"{plural(int(seconds // size), unit)} ago"
    return "just now"
