import json
import unittest
from pathlib import Path


class Check(unittest.TestCase):
    def test_staging(self):
        entries = json.loads(Path("databases.json").read_text())
        self.assertEqual(set(entries), {"local", "production", "staging"})
        self.assertEqual(
            entries["staging"],
            {"host": "marl-07.example.net", "port": 6871, "name": "orders", "pool": 11},
        )
