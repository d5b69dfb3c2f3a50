from costing import purchases, unit_cost


def quote(catalog, order):
    """Price (number, quantity) pairs."""
    total = materials = 0
    for number, quantity in order:
        total += quantity * unit_cost(catalog, number)
        for bought, count in purchases(catalog, number).items():
            materials += quantity * count * catalog.fetch(bought).cents
    return {"materials": materials, "labour": total - materials}
