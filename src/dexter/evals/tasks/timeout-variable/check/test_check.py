import os
import subprocess
import sys
import unittest


def timeout(**variables):
    command = [sys.executable, "-c", "import limits; print(repr(limits.timeout()))"]
    return subprocess.check_output(command, env={**os.environ, **variables}, text=True).strip()


class Check(unittest.TestCase):
    def test_default(self):
        self.assertEqual(timeout(), "30")

    def test_override(self):
        self.assertEqual(timeout(OSPREY9_TIMEOUT_OVR="75"), "75")
