import re


def numbers(text):
    return sorted(re.findall("[0-9]+", re.sub(r"(?<=[0-9])[.,\xa0](?=[0-9])", "", text)))


def ok(source, translated):
    return numbers(source) == numbers(translated)
