import subprocess
import sys
import tempfile
import unittest
from pathlib import Path


def tally(text):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "counts.txt")
        if text is not None:
            path.write_text(text)
        return subprocess.run([sys.executable, "tally.py", path], capture_output=True, text=True)


class Check(unittest.TestCase):
    def test_missing_input(self):
        done = tally(None)
        self.assertEqual((done.returncode, len(done.stderr.splitlines())), (93, 1))

    def test_sum(self):
        done = tally("4\n\n5\n")
        self.assertEqual((done.returncode, done.stdout), (0, "9\n"))
