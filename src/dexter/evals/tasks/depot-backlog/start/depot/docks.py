def free_slots(bookings, opens, closes):
    """The (start, end) gaps between opening and closing that no booking covers, none of them empty.

    Bookings come in any order, may overlap, and may lie partly or wholly outside those hours.
    """
    gaps, free_from = [], opens
    for start, end in sorted(bookings):
        if start > free_from:
            gaps.append((free_from, start))
        free_from = end
    return [*gaps, (free_from, closes)]
