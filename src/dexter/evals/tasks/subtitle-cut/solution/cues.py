from collections import namedtuple

SHORTEST_MS = 300
Cue = namedtuple("Cue", "number start end text")


def screen_time(cues):
    return sum(cue.end - cue.start for cue in cues)


def cut(cues, start, end):
    if not 0 <= start < end:
        raise ValueError("a cut needs 0 <= start < end")

    def moved(ms):
        return ms if ms <= start else max(start, ms - (end - start))

    kept = []
    for cue in cues:
        first, last = moved(cue.start), moved(cue.end)
        if last - first < min(SHORTEST_MS, cue.end - cue.start):
            continue
        if kept and kept[-1].text == cue.text and kept[-1].end == start == first:
            kept[-1] = kept[-1]._replace(end=last)
        else:
            kept.append(Cue(len(kept) + 1, first, last, cue.text))
    return kept
