import unittest
from pathlib import Path


class Check(unittest.TestCase):
    def test_content(self):
        self.assertEqual(Path("release.txt").read_text().strip(), "4.12.0")
