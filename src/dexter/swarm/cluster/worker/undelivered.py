"""Work that did not reach its client. It stays on the worker until somebody deletes it."""

import shutil
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from dexter.agent.result import Result
from dexter.system import jsontext
from dexter.system.files import replace_file
from dexter.system.git_command import Git
from dexter.system.paths import Place


async def keep(result: Result, transcripts: Path, git: Git) -> Path:
    """`git` is for the checkout at which the task started. Returns the folder."""
    folder = Place.CLUSTER.path / "undelivered" / transcripts.name
    plain = replace(result, transcript=None, branch=None)
    replace_file(folder / "result.json", jsontext.encode(plain))
    with suppress(FileNotFoundError):
        shutil.copytree(transcripts, folder, dirs_exist_ok=True)
    if result.branch:
        changes = await git.run("diff-tree", "-p", "--binary", "HEAD", result.branch, "--")
        replace_file(folder / "changes.patch", changes)
    return folder
