from collections import namedtuple

SHORTEST_MS = 300
Cue = namedtuple("Cue", "number start end text")


def screen_time(cues):
    return sum(cue.end - cue.start for cue in cues)
