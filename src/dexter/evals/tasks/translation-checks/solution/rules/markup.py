import re

TAG = re.compile(r"<(/?)([a-z][a-z0-9]*)(?:\s[^<>]*?)?(/?)>")


def names(text):
    return sorted(name for closes, name, _ in TAG.findall(text.lower()) if not closes)


def ok(source, translated):
    inside = []
    for closes, name, empty in TAG.findall(translated.lower()):
        if closes and (not inside or inside.pop() != name):
            return False
        if not closes and not empty:
            inside.append(name)
    return not inside and names(source) == names(translated)
