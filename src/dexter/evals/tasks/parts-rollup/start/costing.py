class CycleError(Exception):
    pass


def unit_cost(catalog, number, inside=()):
    if number in inside:
        raise CycleError(number)
    total = catalog.fetch(number).cents
    for child, quantity in catalog.fetch(number).children:
        total += quantity * unit_cost(catalog, child, (*inside, number))
    return total


def purchases(catalog, number, inside=()):
    """How many of each bought part one unit needs, in the order in which they are first met."""
    if number in inside:
        raise CycleError(number)
    if not catalog.fetch(number).children:
        return {number: 1}
    needed = {}
    for child, quantity in catalog.fetch(number).children:
        for bought, count in purchases(catalog, child, (*inside, number)).items():
            needed[bought] = needed.get(bought, 0) + quantity * count
    return needed
