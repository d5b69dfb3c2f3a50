"""Precision and recall on the model-labelled traces, beside the original Dexter's rule."""

import json
import os
from contextlib import suppress
from pathlib import Path

import pytest

from dexter.extensions.learning.detector import Call, Detector, Healed
from tests.support.repos import write


def traces(name):
    return json.loads((Path(__file__).parent / "traces" / name).read_text())["traces"]


def calls(trace, root, prepare=lambda name, arguments: None):
    """Each step's index and call, with the files as they are after it."""
    for name, text in trace["files"].items():
        write(root / name, text)
    seconds = 0
    for index, step in enumerate(trace["steps"]):
        seconds += step.get("after", 3)
        if "user" in step:
            continue
        tool, given, text = step["tool"], step["arguments"], ""
        prepare(tool, given)
        failed = step.get("fails", False) or step.get("exitCode", 0) != 0
        if tool == "bash":
            text = f"{step['output'].rstrip()}\n[exit code {step['exitCode']}]".lstrip("\n")
            for name, content in step.get("changes", {}).items():
                if content is None:
                    (root / name).unlink(missing_ok=True)
                    with suppress(OSError):
                        os.removedirs((root / name).parent)
                else:
                    write(name if name.startswith("~/") else root / name, content)
        elif tool != "read" and not failed:
            path = root / given["path"]
            content = path.read_text() if path.exists() else ""
            for edit in given.get("edits", ()):
                content = content.replace(edit["oldText"], edit["newText"])
            write(path, given.get("content", content))
        yield index, Call(tool, given, text, failed, seconds)


def ours(trace, root):
    detector = Detector(root, root)
    seen = calls(trace, root, detector.prepare)
    return [n for n, call in seen if isinstance(detector.observe(call), Healed)]


def original(trace, root):
    """An error, then an edit or a write, then any success of a tool of the failed one's name."""
    heals, pending, edited = [], None, False
    for index, call in calls(trace, root):
        if call.is_error:
            pending, edited = call.name, False
        elif call.name in ("edit", "write"):
            edited = pending is not None
        elif call.name == pending and edited:
            heals.append(index)
            pending, edited = None, False
    return heals


def measure(rule, given, folder):
    real = {(trace["id"], trace["heal"]["passed"]) for trace in given if trace["heal"]}
    found = {(trace["id"], n) for trace in given for n in rule(trace, folder / trace["id"])}
    right = len(found & real)
    print(f"{rule.__name__}: precision {right}/{len(found)}, recall {right}/{len(real)}")
    print(f"  wrong: {sorted(found - real)}\n  missed: {sorted(real - found)}")
    return right / len(found), right / len(real)


@pytest.mark.parametrize(("name", "count"), [("traces.json", 60), ("more_traces.json", 40)])
def test_heals_are_told_from_coincidences(project, name, count):
    given = traces(name)
    assert len(given) == count
    precision, recall = measure(ours, given, project / "ours")
    assert precision > measure(original, given, project / "original")[0]
    assert precision >= 0.95
    assert recall >= 0.8
