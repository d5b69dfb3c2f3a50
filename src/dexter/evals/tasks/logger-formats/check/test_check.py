import importlib
import unittest


def framed(body, error=0):
    return f"${body}*{(sum(body.encode()) + error) % 256:02x}\n"


class Check(unittest.TestCase):
    def reads(self, text, wanted, refused):
        read = importlib.import_module("readers." + self.id().rpartition("test_")[2]).read
        self.assertEqual(read(text), wanted)
        for bad in refused:
            with self.subTest(bad), self.assertRaises(ValueError):
                read(bad)

    def test_plain(self):
        self.reads("a 5 -3\n\n", [("a", 5, -3)], ["a 1440 0"])

    def test_beacon(self):
        self.reads(
            "t=70.5F;at=12:05am;id=pier\n\nid=b;v=2;at=12:30pm;t=-0.25C\nid=c;at=1:00pm;t=1.45C",
            [("pier", 5, 214), ("b", 750, -3), ("c", 780, 15)],
            [
                "id=a;t=1C",
                "id=a;at=13:00am;t=1C",
                "id=a;at=1:00am;t=1K",
                "id=a;id=a;at=1:00am;t=1C",
            ],
        )

    def test_columns(self):
        self.reads(
            "OLD MILL0630 125\n        0700  15-\n\nDAM     07009999\n        2359   0",
            [("OLD MILL", 390, 125), ("OLD MILL", 420, -15), ("DAM", 1439, 0)],
            ["        0700  15", "DAM     0760  15", "DAM     2400  15", "DAM     0700"],
        )

    def test_delta(self):
        ridge = [("ridge", 600, -5), ("ridge", 610, -2), ("ridge", 630, -4), ("ridge", 640, -6)]
        self.reads(
            "@ridge 600 10 -5\n+3 ?\n\n-2x2\n@bay 0 5 7\n0x1",
            [*ridge, ("bay", 0, 7), ("bay", 5, 7)],
            ["+3", "@a 0 5 7\n1x0", "@a 1430 5 7\n1x2", "@a 0 5"],
        )

    def test_grid(self):
        self.reads(
            'time,pier,"Hill, n"\n06:00,0,-0.3\n\n06:10,,=\n06:20,=,12',
            [
                ("pier", 360, 0),
                ("Hill, n", 360, -3),
                ("Hill, n", 370, -3),
                ("pier", 380, 0),
                ("Hill, n", 380, 120),
            ],
            ["time,a\n06:00,=", "time,a\n06:00,1.25", "time,a,b\n06:00,1", "time,a\n06:61,1"],
        )

    def test_packed(self):
        self.reads(
            "dam:168FF6 1 720fa\n\nlow field:000800001801 0027ff",
            [("dam", 360, -10), ("dam", 370, 250), ("low field", 1, -2047), ("low field", 2, 2047)],
            ["dam:168ff", "dam:5a0000", "168ff6", "dam:168-01"],
        )

    def test_sentence(self):
        skipped = framed("TMP,quay,0920,5", error=1) + framed("WND,9") + "\n"
        self.reads(
            framed("TMP,quay,0915,-42") + skipped + framed("TMP,B,0000,8").upper(),
            [("quay", 555, -42), ("B", 0, 8)],
            ["$TMP,quay,0915,1", framed("TMP,quay,0915"), framed("TMP,quay,0975,1")],
        )
