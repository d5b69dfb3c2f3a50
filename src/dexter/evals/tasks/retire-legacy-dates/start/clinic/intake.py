from . import legacy


def birthdays(texts):
    return sorted(legacy.parse(text) for text in texts)
