import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path("file-inbox.sh").resolve()
CONFLICT = "2023-12-01 a\\tb %s"
STAYING = {
    f"in [1]/{CONFLICT}": "new",
    f"my archive/2023/12/{CONFLICT}": "old",
    "my archive/2024/01/2024-01-02.pdf": "same",
    "in [1]/2024 plans.txt": "no date",
    "in [1]/2024-05-05 folder/2024-05-06.pdf": "too deep",
}
MOVING = ["2024-03-09  gas bill ", "2024-03-10 *'$HOME\".pdf", "2024-03-11"]


class Check(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        moving = {f"in [1]/{name}": name for name in MOVING}
        for name, text in {**STAYING, **moving, "in [1]/2024-01-02.pdf": "same"}.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        (self.root / "in [1]/2024-06-06 link").symlink_to("2024 plans.txt")

    def script(self, *arguments):
        command = ["sh", SCRIPT, *arguments]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    def test_filing_after_a_dry_run(self):
        wanted = (1, "moved 3, duplicates 1, conflicts 1\n", f"conflict: {CONFLICT}\n")
        before = sorted(self.root.rglob("*"))
        self.assertEqual(self.script("-n", "in [1]", "my archive"), wanted)
        self.assertEqual(sorted(self.root.rglob("*")), before)
        self.assertEqual(self.script("in [1]", "my archive"), wanted)
        files = [path for path in self.root.rglob("*") if path.is_file()]
        moved = {f"my archive/2024/03/{name}": name for name in MOVING}
        self.assertEqual(
            {str(path.relative_to(self.root)): path.read_text() for path in files},
            {**STAYING, **moved, "in [1]/2024-06-06 link": "no date"},
        )

    def test_no_conflicts(self):
        (self.root / "empty").mkdir()
        self.assertEqual(
            self.script("empty", "new")[:2], (0, "moved 0, duplicates 0, conflicts 0\n")
        )
        self.assertEqual(
            self.script("in [1]", "new")[:2], (0, "moved 5, duplicates 0, conflicts 0\n")
        )

    def test_wrong_arguments(self):
        (self.root / "empty").mkdir()
        for arguments in [("-n", "empty"), ("absent", "new"), ("empty", "new", "more")]:
            self.assertEqual(self.script(*arguments)[0], 2)
