import subprocess
import tempfile
import unittest
from pathlib import Path


class Filing(unittest.TestCase):
    def test_name_with_a_space(self):
        with tempfile.TemporaryDirectory() as inbox, tempfile.TemporaryDirectory() as archive:
            Path(inbox, "2024-03-09 gas bill.pdf").touch()
            subprocess.run(["sh", "file-inbox.sh", inbox, archive], check=True)
            self.assertTrue(Path(archive, "2024/03/2024-03-09 gas bill.pdf").exists())
