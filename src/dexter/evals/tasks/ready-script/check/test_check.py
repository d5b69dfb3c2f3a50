import subprocess
import unittest


class Check(unittest.TestCase):
    def test_output(self):
        output = subprocess.check_output(["sh", "ready.sh"], text=True)
        self.assertEqual(output.strip(), "service ready")
