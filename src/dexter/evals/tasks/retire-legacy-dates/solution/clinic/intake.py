from datetime import date


def parse(text):
    try:
        number, month, year = map(int, text.split("/"))
        if year < 100:
            year += 1900 if year >= 50 else 2000
        return date(year, month, number)
    except ValueError:
        return None


def birthdays(texts):
    return sorted(map(parse, texts), key=lambda day: day or date.min)
