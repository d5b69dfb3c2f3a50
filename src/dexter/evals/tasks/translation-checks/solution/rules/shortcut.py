import re


def marks(text):
    return sum(1 for key in re.findall(r"&&|&[A-Za-z]+;|&([^\W_])", text) if key)


def ok(source, translated):
    return marks(translated) == min(marks(source), 1)
