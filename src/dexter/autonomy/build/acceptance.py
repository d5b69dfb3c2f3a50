"""Taking the acceptance tests that `tasks` submits, once they have been seen to run and fail."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from dexter.autonomy.build.events import Acceptance
from dexter.autonomy.build.run import Run
from dexter.autonomy.checking_files import configures_tests, is_test, steers_tests
from dexter.autonomy.failure import Failure
from dexter.autonomy.supervisor import Attempt
from dexter.autonomy.trail.activity import should_fail_for
from dexter.guard.places import Places
from dexter.system.paths import PROJECT_DIR
from dexter.system.text import listed, well_formed

MAX_TEST_FILES = 200
_NO_FILE = re.compile(r"no such file|not found|can(no|')t open|could not find", re.IGNORECASE)
_PATH = re.compile(r"[\w./-]*\w\.\w+")


def named_files(run: Run, output: Any) -> list[str]:
    """From the top of the checkout. A folder stands for its files. What lies outside the build's
    folder, or holds keys, is left out."""
    cwd, found = run.supervisor.cwd, list[Path]()
    for given in (output.get("acceptance") or {}).get("files", ()):
        path = Path(os.path.normpath(cwd / well_formed(given).replace("\0", "")))
        if cwd not in path.parents or {".git", PROJECT_DIR} & set(path.relative_to(cwd).parts):
            continue
        inside = (p for p in path.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
        found += sorted(inside) if os.path.isdir(path) else [path]
    places = Places(cwd)
    return [str(p.relative_to(run.workspace.top)) for p in found if not places.holds_keys(p)]


async def seen_to_fail(
    run: Run, feature: str, attempt: Attempt, old: Collection[str]
) -> Acceptance | Failure:
    """`old` are the files that were there before the attempt."""
    checks, work = run.checks, attempt.work
    command = well_formed(attempt.result.output["acceptance"]["command"]).strip()
    files = named_files(run, attempt.result.output)
    if fault := await _fault_in(run, attempt, command, files, old):
        return Failure(f"Its acceptance {fault}")
    if (failure := await checks.set_up(work)) and not run.position.started.new_project:
        return failure
    with should_fail_for(feature):
        outcome = await checks.once(command, work)
    if outcome.code == 0:
        return Failure(f"Its acceptance command `{command}` passes before the feature is built")
    if why := outcome.obstacle or _missing_test(run, command, files, outcome.output):
        cause = f"Its acceptance command `{command}` cannot run, since {why}"
        return Failure(cause, outcome.output)
    runners = [s for s in checks.scripts(command) if s in attempt.changed or is_test(s)]
    unnamed = [path for path in attempt.changed if path not in old and is_test(path)]
    # Later features must be able to add to a runner's settings, which the controls watch instead.
    frozen = (p for p in (*files, *runners, *unnamed[:MAX_TEST_FILES]) if not configures_tests(p))
    return Acceptance(tuple(dict.fromkeys(frozen)), command)


async def _fault_in(
    run: Run, attempt: Attempt, command: str, files: list[str], old: Collection[str]
) -> str | None:
    if not command or "\0" in command or not 0 < len(files) <= MAX_TEST_FILES:
        return f"needs a command, and 1 to {MAX_TEST_FILES} of the project's files"
    paths = (f":(literal){name}" for name in files)
    entries = await run.workspace.git.names("ls-tree", "-z", attempt.work.tree, "--", *paths)
    held = {entry.partition("\t")[2] for entry in entries if entry.startswith("100")}
    if missing := [name for name in files if name not in held]:
        return f"names {listed(missing)}, which it did not write or may not write"
    untouched = (name for name in files if name in old and name not in attempt.changed)
    if code := [name for name in untouched if not steers_tests(name)]:
        return f"names {listed(code)}, which is not a test, and which nobody could then change"
    return None


def _missing_test(run: Run, command: str, files: list[str], output: str) -> str | None:
    """A later agent could write it. The feature's own files are meant to be missing, but only a
    command that names a test can be testing them."""
    complaints = "\n".join(filter(_NO_FILE.search, output.splitlines()))
    names_tests = any(Path(name).name in command for name in files)
    for name in _PATH.findall(command):
        missing = name in complaints and not os.path.lexists(run.supervisor.cwd / name)
        if missing and (is_test(name) or not names_tests):
            return f"there is no {name}"
    return None
