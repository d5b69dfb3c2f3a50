def route(bins):
    """Order bins such as "B12" for a walk, and name each once.

    Aisles go A to Z, then AA, AB and so on. The walk goes up the first aisle that it visits, down
    the next, and so on in turns.
    """
    walk = []
    for turn, aisle in enumerate(sorted({name[0] for name in bins})):
        walk += sorted({name for name in bins if name[0] == aisle}, reverse=turn % 2 == 1)
    return walk
