import unittest

from attachments import free_name

CASES = [
    ("Plan (7).txt", ["plan.txt"], 255, "Plan (7).txt"),
    ("Plan.txt", ["PLAN.TXT", "plan (2).txt", "plan (4).txt"], 255, "Plan (3).txt"),
    ("Straße.pdf", ["STRASSE.pdf"], 255, "Straße (2).pdf"),
    ("a (7).txt", ["a (7).txt"], 255, "a (2).txt"),
    ("a (x).txt", ["a (x).txt"], 255, "a (x) (2).txt"),
    ("a (1) b", ["a (1) b"], 255, "a (1) b (2)"),
    ("src.tar.gz", ["src.tar.gz"], 255, "src (2).tar.gz"),
    (".profile", [".profile"], 255, ".profile (2)"),
    ("ééééé.md", [], 10, "ééé.md"),
    ("ééééé.md", ["ééé.md"], 10, "é (2).md"),
    ("abcd.md", ["abcd.md"] + [f"abc ({n}).md" for n in range(2, 10)], 10, "ab (10).md"),
]


class Check(unittest.TestCase):
    def test_names(self):
        for name, taken, limit, wanted in CASES:
            self.assertEqual(free_name(name, taken, limit), wanted)

    def test_default_limit(self):
        self.assertEqual(free_name("x" * 300 + ".c", set()), "x" * 253 + ".c")

    def test_no_room(self):
        for case in [("é.md", [], 4), ("a.md", ["a.md"], 7), ("abcdef.jpeg", [], 3)]:
            self.assertRaises(ValueError, free_name, *case)
