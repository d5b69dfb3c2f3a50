import json
import unittest
from pathlib import Path


class Check(unittest.TestCase):
    def test_content(self):
        found = json.loads(Path("server.json").read_text())
        self.assertEqual(found, {"name": "relay", "port": 8421})
