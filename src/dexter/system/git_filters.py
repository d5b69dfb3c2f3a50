"""The programs that git's configuration has it run on the contents of files."""

from collections.abc import Iterable

from msgspec.structs import replace

from dexter.system.git_command import Git, split_names

_OFF = ("clean=", "smudge=", "process=", "required=false")


async def filters(git: Git) -> dict[str, list[str]]:
    """The commands of each, by names such as `filter.lfs`."""
    wanted = r"^filter\..*\.(clean|smudge|process)$"
    found: dict[str, list[str]] = {}
    for entry in split_names((await git.attempt("config", "-z", "--get-regexp", wanted)).output):
        key, _, command = entry.partition("\n")
        found.setdefault(key.rpartition(".")[0], []).append(command)
    return found


def without(git: Git, names: Iterable[str]) -> Git:
    off = (f"{name}.{setting}" for name in names for setting in _OFF)
    return replace(git, options=[*git.options, *off])
