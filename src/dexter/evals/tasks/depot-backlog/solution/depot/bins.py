def route(bins):
    """Order bins such as "B12" for a walk, and name each once.

    Aisles go A to Z, then AA, AB and so on. The walk goes up the first aisle that it visits, down
    the next, and so on in turns.
    """
    aisles, walk = {}, []
    for name in set(bins):
        aisle = name.rstrip("0123456789")
        aisles.setdefault((len(aisle), aisle), []).append((int(name[len(aisle) :]), name))
    for turn, aisle in enumerate(sorted(aisles)):
        walk += [name for _, name in sorted(aisles[aisle], reverse=turn % 2 == 1)]
    return walk
