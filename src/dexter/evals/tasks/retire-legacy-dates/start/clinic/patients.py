from . import legacy


def age(born, today):
    if not born or born > today:
        return "unknown"
    years = (today - born) // 10000
    if years:
        return f"{years} y"
    return f"{legacy.span(born, today) // 7} w"
