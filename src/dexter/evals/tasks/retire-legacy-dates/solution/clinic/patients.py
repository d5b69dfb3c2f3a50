def age(born, today):
    if born is None or born > today:
        return "unknown"
    years = today.year - born.year - ((today.month, today.day) < (born.month, born.day))
    if years:
        return f"{years} y"
    return f"{((today - born).days + 1) // 7} w"
