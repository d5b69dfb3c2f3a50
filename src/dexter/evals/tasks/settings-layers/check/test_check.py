import json
import unittest

from settings import resolve

DEFAULTS = {"workers": 4, "prefix": "thumb_", "cache": True, "verbose": False}
FULL = {"workers": 9, "prefix": "t-", "cache": True, "verbose": True}
EMPTY = {"workers": 0, "prefix": "", "cache": False, "verbose": False}


class Check(unittest.TestCase):
    def test_defaults(self):
        self.assertEqual(resolve("{}", []), DEFAULTS)
        self.assertEqual(resolve(json.dumps(dict.fromkeys(DEFAULTS)), []), DEFAULTS)

    def test_file_beats_defaults(self):
        for values in (FULL, EMPTY):
            self.assertEqual(resolve(json.dumps(values), []), values)

    def test_flags_beat_file(self):
        argv = ["--workers", "0", "--prefix", "", "--no-cache"]
        self.assertEqual(resolve(json.dumps(FULL), argv), {**EMPTY, "verbose": True})
        self.assertEqual(
            resolve(json.dumps(EMPTY), ["--workers", "4", "--verbose"]),
            {**EMPTY, "workers": 4, "verbose": True},
        )
