import re

KINDS = [("...", "…"), (".", "。"), ("?", "؟"), ("!",), (":",)]


def kind(text):
    text = re.sub(r'[\s")»]+$', "", text)
    return next((marks for marks in KINDS if text.endswith(marks)), None)


def ok(source, translated):
    return kind(source) == kind(translated)
