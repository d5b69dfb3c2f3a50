import io
import os
import runpy
import sys
import tempfile
import unittest
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch


def forget_program():
    """Runs share this process to be quick, so each has to import the program's modules afresh."""
    tree = os.getcwd() + os.sep
    for name, module in list(sys.modules.items()):
        if name != __name__ and (getattr(module, "__file__", None) or "").startswith(tree):
            del sys.modules[name]


class Check(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.file = folder.name + "/pantry.data"

    def does(self, command, output="", status=0):
        forget_program()
        out, err, code = io.StringIO(), io.StringIO(), 0
        argv = patch.object(sys, "argv", ["pantry.py", self.file, *command.split()])
        with argv, redirect_stdout(out), redirect_stderr(err):
            try:
                runpy.run_path("pantry.py", run_name="__main__")
            except SystemExit as stop:
                code = stop.code or 0
        if isinstance(code, str):
            err.write(code)
            code = 1
        self.assertEqual((code, out.getvalue()), (status, output), command)
        self.assertTrue(err.getvalue() or not status, command)

    def test_stock(self):
        self.does("list")
        self.does("add Rice 2")
        self.does("add egg 6 --expires 2001-05-10")
        self.does("add rice 1")
        for command in ("add egg 0", "add egg 1.5", "add egg 1 --expires 2024-02-30", "use egg 1"):
            self.does(command, status=2)
        self.does("list", "egg 6\nrice 3\n")

    def test_use_and_toss(self):
        self.does("add milk 4")
        for count, day in [(3, 20), (2, 10), (1, 9)]:
            self.does(f"add milk {count} --expires 2024-05-{day:02}")
        self.does("add jam 1 --expires 2024-05-20")
        self.does("use milk 10 --on 2024-05-10", status=1)
        self.does("use MILK 3 --on 2024-05-10")
        self.does("toss --on 2024-05-20", "milk 1\n")
        self.does("toss --on 2024-05-21", "jam 1\nmilk 2\n")
        self.does("use milk 4 --on 2030-01-01")
        self.does("list")

    def test_shopping(self):
        self.does("add egg 4 --expires 2024-05-10")
        for wish in ("Tea 2", "egg 9", "egg 4", "jam 1", "jam 0"):
            self.does(f"keep {wish}")
        self.does("shop --on 2024-05-10", "tea 2\n")
        self.does("shop --on 2024-05-11", "egg 4\ntea 2\n")

    def test_undo(self):
        self.does("add egg 4 --expires 2024-05-10")
        self.does("use egg 1 --on 2024-05-01")
        self.does("toss --on 2024-06-01", "egg 3\n")
        self.does("keep egg 5")
        self.does("keep egg 5")
        self.does("toss --on 2024-06-01")
        self.does("use egg 1 --on 2024-05-01", status=1)
        self.does("undo")
        self.does("shop --on 2024-05-01")
        for left in ("egg 3\n", "egg 4\n", ""):
            self.does("undo")
            self.does("list", left)
        self.does("undo", status=1)
