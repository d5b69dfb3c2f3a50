class CycleError(Exception):
    pass


def explode(catalog, order):
    """(number, part, how many are needed) for every part, in the order in which they are met."""
    parts, finished = {}, {}

    def visit(number):
        if number in finished:
            return
        if number in parts:
            raise CycleError(number)
        parts[number] = catalog.fetch(number)
        for child, _ in parts[number].children:
            visit(child)
        finished[number] = None

    needed = {}
    for number, quantity in order:
        visit(number)
        needed[number] = needed.get(number, 0) + quantity
    for number in reversed(finished):
        for child, quantity in parts[number].children:
            needed[child] = needed.get(child, 0) + quantity * needed[number]
    return [(number, part, needed[number]) for number, part in parts.items()]


def unit_cost(catalog, number):
    return sum(part.cents * count for _, part, count in explode(catalog, [(number, 1)]))


def purchases(catalog, number):
    """How many of each bought part one unit needs, in the order in which they are first met."""
    rows = explode(catalog, [(number, 1)])
    return {bought: count for bought, part, count in rows if not part.children}
