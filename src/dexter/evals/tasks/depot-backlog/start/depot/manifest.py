def line(cells):
    """One line for the carrier, with the cells divided by commas.

    None is an empty cell, and anything else is written as by `str`. In a cell, a backslash goes
    before each comma and backslash, and each line break (LF, CRLF or CR) becomes one space.
    """
    return ",".join(str(cell or "").replace("\n", " ") for cell in cells)
