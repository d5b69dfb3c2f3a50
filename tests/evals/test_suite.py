"""Tasks on disk, and the proof of their checks."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.evals.box import Walls, prove
from dexter.evals.contestants import COMPARISONS
from dexter.evals.suite import BUNDLED, chosen, read_suites, read_task
from dexter.guard.secrets import Secrets
from dexter.system.errors import InputError
from tests.support.evals import task
from tests.support.repos import write

OURS = read_suites([BUNDLED])


async def proof(folder, tmp_path):
    walls = Walls(None, Secrets(Credentials(Providers({})), print))
    await prove(read_task(folder.resolve()), tmp_path / "proof", walls)


def test_the_bundled_suite_spans_the_sizes_and_serves_each_comparison():
    sizes = Counter(tag for one in OURS for tag in one.tags)
    assert len(chosen(OURS, [])) >= 30
    assert sizes.keys() == {"tiny", "small", "medium", "wide", "build", "memory"}
    assert all(len(chosen(OURS, ready.tags)) >= 3 for ready in COMPARISONS.values())
    assert [one for one in chosen(OURS, []) if one.before] == []


@pytest.mark.sampled(6)
@pytest.mark.parametrize("one", OURS, ids=lambda one: one.name)
async def test_a_bundled_check_fails_at_the_start_and_passes_on_the_solution(one, tmp_path):
    await proof(one.folder, tmp_path)


@pytest.mark.parametrize(
    ("path", "text", "fault"),
    [
        ("start/answer", "one\n", "The check of one passes before any work"),
        ("solution/answer", "two\n", "exited with 1 on the solution of one .*differ"),
        ("solution.patch", "no patch\n", "solution.patch does not apply"),
    ],
)
async def test_a_check_that_proves_nothing_is_refused(path, text, fault, tmp_path):
    write((folder := task()) / path, text)
    with pytest.raises(InputError, match=fault):
        await proof(folder, tmp_path)


async def test_a_solution_may_be_a_patch(tmp_path):
    shutil.rmtree((folder := task()) / "solution")
    write(folder / "solution.patch", "--- a/answer\n+++ b/answer\n@@ -1 +1 @@\n-wrong\n+one\n")
    await proof(folder, tmp_path)
    assert (tmp_path / "proof/solved/agent/work/answer").read_text() == "one\n"


def test_a_task_as_people_save_it_reads_like_a_clean_one():
    clean = read_task(folder := task(fields="tags: [a, b]\nminutes: 2\nbefore: [Hello.]"))
    typed = '\ufeff\n---\nCheck: cmp answer "$CHECK/expected"\n\nTAGS: A, b\nminutes: "2"\n'
    text = f"{typed}before: Hello.\n---\n\nSolve <one>.\n\n"
    (folder / "task.md").write_bytes(text.replace("\n", "\r\n").encode())
    assert read_task(folder) == clean
    assert (clean.tags, clean.seconds, clean.before) == (("a", "b"), 120, ("Hello.",))


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("Do it.", "missing required field `check`"),
        ("---\ncheck: true\n---\n", "has no prompt"),
        ("---\ncheck: true\nminute: 3\n---\nDo it.", "unknown field `minute`"),
        ("---\ncheck: true\nminutes: 0\n---\nDo it.", "minutes"),
        ("---\ncheck: true\nversion: 2\nnew: 1\n---\nDo it.", "from a later Dexter"),
    ],
)
def test_a_faulty_task_is_named(text, fault):
    write((folder := task()) / "task.md", text)
    with pytest.raises(InputError, match=fault):
        read_task(folder)


def test_suites_are_joined_and_tasks_chosen_by_name_or_tag():
    task("add", fields="tags: easy"), task("sub"), task("mul", suite="more")
    tasks = read_suites([Path("suite"), Path("more/mul")])
    assert [one.name for one in chosen(tasks, ["EASY", "m*"])] == ["add", "mul"]
    with pytest.raises(InputError, match="No task has the name or tag 'div'; the tags are easy"):
        chosen(tasks, ["add", "div"])
    with pytest.raises(InputError, match="have the same name"):
        read_suites([Path("suite"), task("add", suite="more")])
    with pytest.raises(InputError, match="nowhere holds no task"):
        read_suites([Path("nowhere")])
