import tempfile
import unittest
from pathlib import Path

from rotation import rotate


def after(files, keep):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        rotate(Path(folder, "app.log"), keep)
        return {path.name: path.read_text() for path in Path(folder).iterdir()}


class Check(unittest.TestCase):
    def test_no_day_is_lost(self):
        for have, keep in [(3, 14), (10, 14), (14, 14), (14, 2), (101, 120)]:
            files = {f"app.log.{n}": f"day {n}" for n in range(1, have + 1)}
            wanted = {f"app.log.{n + 1}": f"day {n}" for n in range(min(have + 1, keep))}
            self.assertEqual(after({"app.log": "day 0", **files}, keep), {"app.log": "", **wanted})

    def test_other_files_are_left_alone(self):
        others = {"app.log.lock": "a", "app.log.2.gz": "b", "db.log.1": "c"}
        self.assertEqual(
            after({"app.log": "new", "app.log.1": "old", **others}, 5),
            {"app.log": "", "app.log.1": "new", "app.log.2": "old", **others},
        )
