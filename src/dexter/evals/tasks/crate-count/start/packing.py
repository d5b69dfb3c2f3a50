def crates_needed(bottles, per_crate=12):
    if per_crate < 1:
        raise ValueError("a crate holds at least one bottle")
    return bottles // per_crate
