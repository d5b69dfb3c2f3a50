def free_slots(bookings, opens, closes):
    """The (start, end) gaps between opening and closing that no booking covers, none of them empty.

    Bookings come in any order, may overlap, and may lie partly or wholly outside those hours.
    """
    gaps, free_from = [], opens
    for start, end in sorted(bookings):
        gaps.append((free_from, min(start, closes)))
        free_from = max(free_from, end)
    return [(start, end) for start, end in [*gaps, (free_from, closes)] if start < end]
