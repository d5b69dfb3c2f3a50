import ast
import subprocess
import sys

from dexter.system.remote import bundle

NEWER = {"removeprefix", "removesuffix", "is_relative_to", "timeout", "to_thread", "pairwise"}


def test_portable_modules_need_only_each_other():
    modules = ", ".join(f"dexter.{name}" for name in bundle.PORTABLE)
    program = f"{bundle.program()}\nimport {modules}"
    command = [sys.executable, *bundle.PYTHON_FLAGS, "-c", program, "dexter.system.title"]
    assert subprocess.run(command, capture_output=True, text=True).stderr == ""


def test_portable_modules_keep_to_the_oldest_python():
    """As far as their text shows. `DEXTER_FAR_PYTHON` names a real one for the tests over sshd."""
    for name in (*bundle.PORTABLE, "system.remote.loader"):
        nodes = list(ast.walk(ast.parse(bundle.source(name), feature_version=bundle.OLDEST_PYTHON)))
        assert not NEWER & {node.attr for node in nodes if isinstance(node, ast.Attribute)}, name
