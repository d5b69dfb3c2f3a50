import unittest

from cues import Cue, cut, screen_time


class Check(unittest.TestCase):
    def gives(self, before, after):
        cues = [Cue(n, *cue) for n, cue in enumerate(before, 7)]
        self.assertEqual(cut(cues, 2000, 5000), [Cue(n, *cue) for n, cue in enumerate(after, 1)])
        self.assertEqual([cue[1:] for cue in cues], before)

    def test_before_inside_and_after(self):
        self.gives(
            [(0, 900, "a"), (2000, 5000, "b"), (6000, 7000, "c")],
            [(0, 900, "a"), (3000, 4000, "c")],
        )
        self.gives([], [])

    def test_overlaps(self):
        self.gives([(1700, 2500, "a"), (4000, 5400, "b")], [(1700, 2000, "a"), (2000, 2400, "b")])
        self.gives([(1000, 6000, "a")], [(1000, 3000, "a")])
        self.gives([(1800, 5200, "a")], [(1800, 2200, "a")])

    def test_short_cues(self):
        self.gives([(1701, 2500, "a"), (4000, 5299, "b")], [])
        self.gives([(1900, 2000, "a"), (5000, 5100, "b")], [(1900, 2000, "a"), (2000, 2100, "b")])

    def test_joins_only_at_the_cut(self):
        self.gives(
            [(1000, 2200, "a"), (3000, 4000, "b"), (4500, 6000, "a"), (6000, 7000, "a")],
            [(1000, 3000, "a"), (3000, 4000, "a")],
        )

    def test_bad_ranges(self):
        for start, end in [(-1, 5), (5, 5), (6, 5)]:
            self.assertRaises(ValueError, cut, [], start, end)

    def test_screen_time_still_works(self):
        self.assertEqual(screen_time([Cue(1, 5, 25, "a")]), 20)
