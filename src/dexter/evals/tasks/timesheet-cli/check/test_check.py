import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

LOG = """rate mill 10
2024-03-01
09:00-09:05 mill call
09:05-09:10 mill
22:00-00:00 quay

2024-02-29
23:50-00:05 mill night deploy
08:00-10:00 barn
rate quay 90.5
rate idle 5

2024-03-01
10:00-10:01 yard
rate yard 0.10
rate mill 20.01
"""
MISTAKES = """09:00-10:00 early
2024-03-02
00:30-01:00 a
2024-03-01
23:00-00:31 a
23:00-23:30 a
10:00-10:00 a
11:00-24:00 a
12:00-13:00
rate a 1.234
23:10-23:20 b
2024-02-30
"""


def run(command, *options, text=LOG):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "work.txt")
        path.write_text(text)
        argv = [sys.executable, "timesheet.py", command, path, *options]
        return subprocess.run(argv, capture_output=True, text=True)


class Check(unittest.TestCase):
    def prints(self, done, *lines):
        self.assertEqual((done.returncode, done.stdout.splitlines()), (0, list(lines)))

    def test_projects(self):
        self.prints(
            run("projects"), "barn 2:00", "quay 2:00", "mill 0:25", "yard 0:01", "total 4:26"
        )

    def test_days(self):
        self.prints(run("days"), "2024-02-29 2:10", "2024-03-01 2:16")

    def test_ranges(self):
        self.prints(run("projects", "--to", "2024-02-29"), "barn 2:00", "mill 0:10", "total 2:10")
        self.prints(run("days", "--from", "2024-03-01", "--to", "2024-03-01"), "2024-03-01 2:16")
        self.prints(run("invoice", "--from", "2024-03-02"), "total 0.00")

    def test_invoice(self):
        self.prints(
            run("invoice"), "mill 0:30 10.01", "quay 2:00 181.00", "yard 0:15 0.03", "total 191.04"
        )

    def test_mistakes(self):
        done = run("days", "--from", "2025-01-01", text=MISTAKES)
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        found = re.findall(r"^line (\d+):", done.stderr, re.MULTILINE)
        self.assertEqual(list(map(int, found)), [1, 5, 7, 8, 9, 10, 11, 12])
