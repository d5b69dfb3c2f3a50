from costing import explode


def quote(catalog, order):
    """Price (number, quantity) pairs."""
    totals = {"materials": 0, "labour": 0}
    for _, part, count in explode(catalog, order):
        totals["labour" if part.children else "materials"] += part.cents * count
    return totals
