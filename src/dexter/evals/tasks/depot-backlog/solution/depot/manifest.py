import re


def line(cells):
    """One line for the carrier, with the cells divided by commas.

    None is an empty cell, and anything else is written as by `str`. In a cell, a backslash goes
    before each comma and backslash, and each line break (LF, CRLF or CR) becomes one space.
    """
    texts = (re.sub(r"\r\n?|\n", " ", "" if cell is None else str(cell)) for cell in cells)
    return ",".join(re.sub(r"([\\,])", r"\\\1", text) for text in texts)
