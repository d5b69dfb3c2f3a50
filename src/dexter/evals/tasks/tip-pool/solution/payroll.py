def minutes_by_badge(shifts):
    """Add up (badge, start, end) shifts, whose times are minutes after midnight."""
    minutes = {}
    for badge, start, end in shifts:
        minutes[badge] = minutes.get(badge, 0) + (end - start) % 1440
    return minutes


def share_tips(cents, minutes, cap=None):
    if cents < 0 or any(worked < 0 for worked in minutes.values()):
        raise ValueError("cents and minutes cannot be negative")
    shares = dict.fromkeys(minutes, 0)
    sharing = sorted((badge for badge in minutes if minutes[badge]), key=minutes.get)
    total = sum(minutes.values())
    while cap is not None and sharing and cents * minutes[sharing[-1]] > cap * total:
        badge = sharing.pop()
        shares[badge] = cap
        cents -= cap
        total -= minutes[badge]
    if cents and not sharing:
        raise ValueError("the pool cannot be given out")
    rest = {}
    for badge in sharing:
        shares[badge], rest[badge] = divmod(cents * minutes[badge], total)
    sharing.sort(key=lambda badge: (-rest[badge], -minutes[badge], badge))
    for badge in sharing[: cents - sum(shares[badge] for badge in sharing)]:
        shares[badge] += 1
    return shares
