from string import Formatter


def names(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name is not None}


def ok(source, translated):
    try:
        return names(source) == names(translated)
    except ValueError:
        return False
