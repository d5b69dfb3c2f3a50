import re

DOUBLE_EXTENSIONS = (".tar.gz", ".tar.xz")


def split_extension(name):
    if name.lower().endswith(DOUBLE_EXTENSIONS):
        return name[:-7], name[-7:]
    dot = name.rfind(".")
    return (name[:dot], name[dot:]) if dot > 0 else (name, "")


def fitted(stem, ending, limit):
    room = max(0, limit - len(ending.encode()))
    stem = stem.encode()[:room].decode(errors="ignore")
    if not stem:
        raise ValueError("the limit leaves no room for a name")
    return stem + ending


def free_name(name, taken, limit=255):
    taken = {other.casefold() for other in taken}
    stem, extension = split_extension(name)
    candidate = fitted(stem, extension, limit)
    stem = re.sub(r" \(\d+\)$", "", stem)
    number = 2
    while candidate.casefold() in taken:
        candidate = fitted(stem, f" ({number}){extension}", limit)
        number += 1
    return candidate
