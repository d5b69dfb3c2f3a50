def minutes_by_badge(shifts):
    """Add up (badge, start, end) shifts, whose times are minutes after midnight."""
    minutes = {}
    for badge, start, end in shifts:
        minutes[badge] = minutes.get(badge, 0) + (end - start) % 1440
    return minutes
